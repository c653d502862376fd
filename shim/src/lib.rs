//! A preload library that logs what a program asks of the dynamic loader, and what it gets.
//!
//! `docs/shim-log.md` defines the log, and `docs/shim.md` gives the reasons for the design.

#![no_std]

mod arch;
mod elf;
mod exec;
mod fix;
mod freestanding;
mod hooks;
mod imports;
mod json;
mod link_map;
mod lock;
mod log;
mod memory;
mod objects;
mod real;
mod recorded;
mod requests;
mod startup;
mod sys;
mod table;
mod trace;
mod variables;
