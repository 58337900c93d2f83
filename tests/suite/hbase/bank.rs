//! Transfers between accounts, on whichever server is the writer, and audits of them on a reader.
//!
//! Each transfer also adds a row to a ledger. So the balances must follow from the ledger, and the
//! ledger must hold every transfer that was acknowledged and none that was refused.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::concurrency::check_table;
use crate::server::Server;
use crate::wire::{Connection, PROTOCOL_3_0};

const ACCOUNTS: u32 = 200;

const TOTALS: [&str; 3] = [
    "SELECT /*+ NO_INDEX */ count(*), sum(balance) FROM accounts",
    "SELECT /*+ INDEX(accounts by_branch) */ count(*), sum(balance) FROM accounts WHERE branch >= 0",
    "SELECT /*+ INDEX(accounts by_balance) */ count(branch), sum(balance) FROM accounts
     WHERE balance > -1000000000",
];

const UNEXPLAINED_BALANCES: &str = "SELECT id FROM accounts LEFT JOIN (
        SELECT id, sum(amount) AS change FROM (
            SELECT payee AS id, amount FROM ledger UNION ALL SELECT payer, -amount FROM ledger) moves
        GROUP BY id) changes USING (id)
    WHERE balance <> 100 + coalesce(change, 0)";

pub struct Bank {
    writer: Mutex<SocketAddr>,
    is_open: AtomicBool,
    next_number: AtomicU64,
    acknowledged: Mutex<BTreeSet<u64>>,
    in_doubt: Mutex<BTreeSet<u64>>,
    audits: AtomicU64,
}

/// Closes the bank when it is dropped, so that a failed test ends.
pub struct Closing<'a>(pub &'a Bank);

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        self.0.is_open.store(false, Relaxed);
    }
}

impl Bank {
    pub fn open(writer: &Server) -> Bank {
        let mut client = writer.connect();
        client.lines(&format!(
            "CREATE TABLE accounts (id int PRIMARY KEY, branch int, balance int) SALT_BUCKETS = 4;
             CREATE INDEX by_branch ON accounts (branch) INCLUDE (balance);
             CREATE LOCAL INDEX by_balance ON accounts (balance);
             CREATE TABLE ledger (number bigint PRIMARY KEY, payer int, payee int, amount int,
                 receipt serial UNIQUE) SALT_BUCKETS = 2;
             INSERT INTO accounts SELECT n, 0, 100 FROM generate_series(1, {ACCOUNTS}) n"
        ));
        client.lines("CHECKPOINT");
        for (total, path) in TOTALS.iter().zip(["FULL SCAN", "by_branch", "by_balance"]) {
            assert!(client.lines(&format!("EXPLAIN {total}")).concat().contains(path), "{total}");
        }
        Bank {
            writer: Mutex::new(writer.address),
            is_open: true.into(),
            next_number: 0.into(),
            acknowledged: Mutex::default(),
            in_doubt: Mutex::default(),
            audits: 0.into(),
        }
    }

    pub fn move_to(&self, writer: &Server) {
        *self.writer.lock().unwrap() = writer.address;
    }

    /// Waits until both transfers and audits have been seen to go on.
    #[track_caller]
    pub fn await_business(&self) {
        let counts = || (self.acknowledged.lock().unwrap().len(), self.audits.load(Relaxed));
        let ((transfers, audits), deadline) = (counts(), Instant::now() + Duration::from_secs(100));
        while counts().0 < transfers + 30 || counts().1 < audits + 2 {
            assert!(self.is_open.load(Relaxed), "a client has failed");
            assert!(Instant::now() < deadline, "business stands still at {:?}", counts());
            thread::sleep(Duration::from_millis(20));
        }
    }

    pub fn transfer_until_closed(&self, mut random: Rng) {
        let _closing = Closing(self);
        while self.is_open.load(Relaxed) {
            let address = *self.writer.lock().unwrap();
            if let Ok(mut client) = Connection::open(address)
                && client.start_up(PROTOCOL_3_0, &[("user", "postgres")]).status.is_some()
            {
                while self.transfer(&mut client, &mut random) {
                    if !self.is_open.load(Relaxed) {
                        return;
                    }
                }
            }
            thread::sleep(Duration::from_millis(50));
        }
    }

    /// False if the server has been killed or deposed. Nothing else may fail a transfer.
    fn transfer(&self, client: &mut Connection, random: &mut Rng) -> bool {
        // In the order of their keys, which rules out deadlocks.
        let payer = random.u32(1..ACCOUNTS);
        let payee = random.u32(payer + 1..=ACCOUNTS);
        let (amount, branch) = (random.i32(-50..50), random.u8(..5));
        let number = self.next_number.fetch_add(1, Relaxed);
        let work = format!(
            "BEGIN;
             UPDATE accounts SET balance = balance - {amount}, branch = {branch} WHERE id = {payer};
             UPDATE accounts SET balance = balance + {amount} WHERE id = {payee};
             INSERT INTO ledger VALUES ({number}, {payer}, {payee}, {amount})"
        );
        for sql in [&work, "COMMIT"] {
            let answer = client.run(sql);
            match (answer.state(), answer.status) {
                ("00000", Some(_)) => continue,
                ("25006", _) => {}
                ("00000", None) | ("08007", _) if sql != "COMMIT" => {}
                ("00000", None) | ("08007", _) => _ = self.in_doubt.lock().unwrap().insert(number),
                _ => panic!("{sql}: {answer:?}"),
            }
            return false;
        }
        self.acknowledged.lock().unwrap().insert(number);
        true
    }

    pub fn audit_until_closed(&self, mut reader: Connection) {
        let _closing = Closing(self);
        while self.is_open.load(Relaxed) {
            audit(&mut reader);
            assert_eq!(reader.run("UPDATE accounts SET balance = 0").state(), "25006");
            self.audits.fetch_add(1, Relaxed);
            thread::sleep(Duration::from_millis(50));
        }
    }

    /// For when all transfers have ended. Returns how many were made.
    pub fn verify(&self, client: &mut Connection) -> usize {
        audit(client);
        check_table(client, "ledger");
        let numbers = client.lines("SELECT number FROM ledger");
        let made: BTreeSet<u64> = numbers.iter().map(|number| number.parse().unwrap()).collect();
        let acknowledged = self.acknowledged.lock().unwrap();
        assert_eq!(&*acknowledged - &made, BTreeSet::new(), "these were lost");
        let refused = &(&made - &acknowledged) - &self.in_doubt.lock().unwrap();
        assert_eq!(refused, BTreeSet::new(), "these were refused, and made");
        made.len()
    }
}

pub fn audit(client: &mut Connection) {
    for total in TOTALS {
        assert_eq!(client.lines(total), [format!("{ACCOUNTS} {}", ACCOUNTS * 100)], "{total}");
    }
    assert_eq!(client.lines(UNEXPLAINED_BALANCES), [""; 0]);
    check_table(client, "accounts");
}
