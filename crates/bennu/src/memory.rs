//! The `--memory` option.

use std::{io, thread};

use bennu_query::STACK_BYTES;
use rlimit::Resource;

use crate::store::{LEAST_BYTES, default_bytes};

const BYTES_PER_MILLISECOND_KEPT: usize = 16 << 20;

/// A block of this fraction of the budget is given back as soon as it is freed.
const LARGE_BLOCK_DIVISOR: usize = 64;

/// What the C library reserves for each of the first threads.
const C_ARENA_BYTES: usize = 64 << 20;

#[derive(clap::Args)]
pub struct Memory {
    /// Memory for the cache, writes and queries together, such as 256MB or 4GB [default: a quarter
    /// of the machine's or the container's]
    #[arg(long, env = "BENNU_MEMORY", value_name = "SIZE", value_parser = parse_size)]
    memory: Option<usize>,
}

impl Memory {
    pub fn bytes(&self) -> usize {
        self.memory.unwrap_or_else(default_bytes)
    }

    /// The allocator keeps freed memory for a while, which in a load comes to hundreds of
    /// megabytes. The smaller the budget, the sooner it must give that back.
    pub fn limit_allocator(&self) {
        let milliseconds = (self.bytes() / BYTES_PER_MILLISECOND_KEPT).min(1000);
        mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, milliseconds as _);
        let large = mimalloc::sys::mi_option_arena_purge_immediate_size;
        let kilobytes = (self.bytes() / LARGE_BLOCK_DIVISOR) >> 10;
        mimalloc::option_set(large, mimalloc::option_get(large).min(kilobytes as _));
    }
}

/// Each core has three threads with a large stack, and the allocator reserves a gigabyte. A thread
/// that cannot start is a panic in tokio, so a limit that is too low is refused beforehand.
pub fn require_address_space() -> io::Result<()> {
    let threads = 3 * thread::available_parallelism().map_or(1, usize::from) + 2;
    let needed = (threads * (STACK_BYTES + C_ARENA_BYTES) + (1 << 30)) as u64;
    for (resource, flag) in [(Resource::AS, "-v"), (Resource::DATA, "-d")] {
        if resource.get_soft()? < needed {
            let megabytes = needed >> 20;
            return Err(io::Error::other(format!(
                "bennu reserves {megabytes}MB of address space, mostly unused, and `ulimit {flag}` allows less. \
                 Raise that limit, and bound memory with --memory or a control group."
            )));
        }
    }
    Ok(())
}

/// Units are powers of 1024, as in PostgreSQL's settings.
fn parse_size(text: &str) -> Result<usize, String> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let shift = match unit.to_ascii_lowercase().as_str() {
        "" | "b" => Some(0),
        "k" | "kb" | "kib" => Some(10),
        "m" | "mb" | "mib" => Some(20),
        "g" | "gb" | "gib" => Some(30),
        "t" | "tb" | "tib" => Some(40),
        _ => None,
    };
    let (Ok(number), Some(shift)) = (number.trim().parse::<f64>(), shift) else {
        return Err("expected a size such as 256MB or 4GB".to_owned());
    };
    match (number * 2f64.powi(shift)) as usize {
        bytes @ LEAST_BYTES.. => Ok(bytes),
        _ => Err(format!("bennu needs at least {}MB", LEAST_BYTES >> 20)),
    }
}
