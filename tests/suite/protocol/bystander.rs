//! A server under a cap on its memory, with a connection that nothing may disturb.

use std::time::Duration;
use std::{fs, thread};

use rustix::process::{Resource, Rlimit, prlimit};

use crate::credentials::log_in;
use crate::server::Server;
use crate::wire::Connection;

pub const MEGABYTE: usize = 1 << 20;

/// The cap counts address space, of which each thread reserves this much that it never touches.
const STACK_BYTES: usize = 256 * MEGABYTE;

pub struct Watched {
    pub server: Server,
    bystander: Connection,
    checks: usize,
    first_resident_bytes: usize,
    /// How far the memory in use may ever have grown.
    pub leeway_bytes: usize,
}

impl Watched {
    /// If a password is among the arguments, the bystander logs in with it.
    pub fn start(arguments: &[&str]) -> Watched {
        let server = Server::with(arguments);
        let mut bystander = match arguments.iter().find_map(|it| it.strip_prefix("BENNU_PASSWORD="))
        {
            Some(password) => log_in(server.address, "postgres", password),
            None => server.connect(),
        };
        bystander.lines("CREATE TABLE checks (number int PRIMARY KEY)");
        let threads = thread::available_parallelism().unwrap().get() + 8;
        let cap = Some((size(&server, "VmSize") + threads * STACK_BYTES) as u64);
        prlimit(Some(server.pid()), Resource::As, Rlimit { current: cap, maximum: cap }).unwrap();
        let first_resident_bytes = size(&server, "VmHWM");
        Watched { server, bystander, checks: 0, first_resident_bytes, leeway_bytes: 100 * MEGABYTE }
    }

    pub fn connect(&self) -> Connection {
        self.server.connect()
    }

    /// Connects without a word.
    pub fn open(&self) -> Connection {
        Connection::open(self.server.address).unwrap()
    }

    /// The bystander writes, and reads on both routes, and memory has stayed within the leeway.
    #[track_caller]
    pub fn check(&mut self) {
        self.checks += 1;
        self.bystander.lines(&format!("INSERT INTO checks VALUES ({})", self.checks));
        for is_short in [false, true] {
            let sql = format!("SET short_route = {is_short}; SELECT count(*) FROM checks");
            assert_eq!(self.bystander.lines(&sql), [self.checks.to_string()]);
        }
        let growth = size(&self.server, "VmHWM").saturating_sub(self.first_resident_bytes);
        assert!(growth < self.leeway_bytes, "memory grew by {} MB", growth / MEGABYTE);
    }

    /// Waits until the server computes nothing.
    #[track_caller]
    pub fn await_rest(&self) {
        let ticks = || -> u64 {
            let stat = about(&self.server, "stat");
            let times = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2);
            times.map(|ticks| ticks.parse::<u64>().unwrap()).sum()
        };
        let is_at_rest = |_| {
            let before = ticks();
            thread::sleep(Duration::from_millis(500));
            ticks() <= before + 1
        };
        assert!((0..240).any(is_at_rest), "the server is still at work");
    }
}

pub fn about(server: &Server, file: &str) -> String {
    fs::read_to_string(format!("/proc/{}/{file}", server.pid().as_raw_nonzero())).unwrap()
}

fn size(server: &Server, name: &str) -> usize {
    let status = about(server, "status");
    let mut words = status.lines().find(|line| line.starts_with(name)).unwrap().split_whitespace();
    words.nth(1).unwrap().parse::<usize>().unwrap() << 10
}
