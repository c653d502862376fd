//! A preload library that logs what a program asks of the dynamic loader, and what it gets.
//!
//! `docs/shim-log.md` defines the log, and `docs/shim.md` gives the reasons for the design.

#![no_std]
#![no_main]

mod arch;
mod asan;
mod early;
mod elf;
mod endings;
mod exec;
mod exports;
mod fix;
mod follow;
mod freestanding;
mod hooks;
mod identity;
mod image;
mod imports;
mod json;
mod link_map;
mod lock;
mod log;
mod mapping;
mod memory;
mod objects;
mod real;
mod recorded;
mod redirect;
mod requests;
mod restrict;
mod seccomp;
mod setting;
mod shared;
mod stack_protocol;
mod stacks;
mod startup;
mod sys;
mod table;
mod trace;
mod valgrind;
mod variables;
mod witness;
