//! Black-box tests of `gpuwhy audit`, and of the checks of device code. Each builds its files with a shell script.

mod bad_input;
mod bench;
mod device_code;
mod links;
mod loading;
mod real_packages;
mod requests;
