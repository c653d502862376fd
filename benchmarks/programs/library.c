// The smallest library that does something. With -DPADDING=BYTES, a large one.
int value(void) { return 1; }

#ifdef PADDING
const char padding[PADDING] = {1};
#endif
