//! A TCP proxy between a client and a real cluster, which loses, delays and holds back messages.
//!
//! It needs nothing but `std`, so that other crates' tests can include it by path. Give
//! [`Proxy::reroute`] to the client's options. Faults pick requests by bytes that they contain,
//! such as a method's name (`Get`, `Scan`, `Multi`) or a row's key; empty bytes pick any.
#![allow(dead_code, reason = "each test binary uses a part")]

use std::{
    collections::{HashMap, HashSet},
    io::{self, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{
        Arc, Mutex, MutexGuard, Weak,
        atomic::{AtomicBool, Ordering::SeqCst},
        mpsc,
    },
    thread,
    time::{Duration, Instant},
};

#[derive(Default)]
pub struct Proxy(Arc<Shared>);

#[derive(Default)]
struct Shared(Mutex<State>);

#[derive(Default)]
struct State {
    /// The proxy's own address for each server.
    listeners: HashMap<String, String>,
    links: Vec<Weak<Link>>,
    to_drop: Rule,
    to_hold: Rule,
    held: Vec<(Arc<Link>, Vec<u8>)>,
    delay: Duration,
    requests: usize,
    dropped: usize,
    is_down: bool,
    has_ended: bool,
}

#[derive(Default)]
struct Rule {
    count: usize,
    bytes: Vec<u8>,
}

impl Rule {
    fn takes(&mut self, frame: &[u8]) -> bool {
        let is_match = self.count > 0
            && (self.bytes.is_empty() || frame.windows(self.bytes.len()).any(|w| w == self.bytes));
        self.count -= usize::from(is_match);
        is_match
    }
}

/// A client's connection, and the one to the server that stands for it.
struct Link {
    client: TcpStream,
    server: TcpStream,
    writing: Mutex<()>,
    /// Calls whose replies will be dropped.
    doomed: Mutex<HashSet<Vec<u8>>>,
    /// The server's side outlives the client's, since HBase skips the calls of one that has left.
    has_held: AtomicBool,
}

impl Proxy {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn reroute(&self) -> Arc<dyn Fn(&str) -> String + Send + Sync> {
        let shared = self.0.clone();
        Arc::new(move |server| {
            let mut state = shared.lock();
            let listen = || listen(shared.clone(), server.to_owned());
            state.listeners.entry(server.to_owned()).or_insert_with(listen).clone()
        })
    }

    /// The next `count` requests that contain these bytes reach the server, and get no reply.
    pub fn drop_replies(&self, count: usize, containing: &[u8]) {
        self.0.lock().to_drop = Rule { count, bytes: containing.to_vec() };
    }

    /// How many replies have come and been dropped.
    pub fn dropped(&self) -> usize {
        self.0.lock().dropped
    }

    /// Every reply from now on is this late.
    pub fn delay_replies(&self, delay: Duration) {
        self.0.lock().delay = delay;
    }

    /// The next `count` requests that contain these bytes wait for [`Self::release`].
    pub fn hold_requests(&self, count: usize, containing: &[u8]) {
        self.0.lock().to_hold = Rule { count, bytes: containing.to_vec() };
    }

    /// How many requests are being held.
    pub fn held(&self) -> usize {
        self.0.lock().held.len()
    }

    /// Delivers the held requests, even those of clients that have hung up, and holds no more.
    pub fn release(&self) {
        self.hold_requests(0, b"");
        let held = std::mem::take(&mut self.0.lock().held);
        for (link, frame) in held {
            let _ = link.forward(&frame);
        }
    }

    /// How many requests the clients have sent.
    pub fn requests(&self) -> usize {
        self.0.lock().requests
    }

    /// Breaks every connection that is open now.
    pub fn cut(&self) {
        let mut state = self.0.lock();
        state.links.retain(|link| link.upgrade().inspect(|link| link.close()).is_some());
    }

    /// While down, every connection is broken at once.
    pub fn set_down(&self, is_down: bool) {
        self.0.lock().is_down = is_down;
        if is_down {
            self.cut();
        }
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.set_down(true);
        let mut state = self.0.lock();
        state.has_ended = true;
        state.held.clear();
        for link in state.links.iter().filter_map(Weak::upgrade) {
            let _ = link.server.shutdown(Shutdown::Both);
        }
        // Wakes each listener, so that it ends.
        for address in state.listeners.values() {
            let _ = TcpStream::connect(address);
        }
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }
}

fn listen(shared: Arc<Shared>, server: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let mut state = shared.lock();
            if state.has_ended {
                return;
            }
            if state.is_down {
                continue;
            }
            let Ok(link) = Link::open(client, &server) else { continue };
            state.links.push(Arc::downgrade(&link));
            for pump in [Link::pass_requests, Link::pass_replies] {
                let (link, shared) = (link.clone(), shared.clone());
                thread::spawn(move || {
                    let _ = pump(&link, &shared);
                    link.close();
                });
            }
        }
    });
    address
}

impl Link {
    fn open(client: TcpStream, server: &str) -> io::Result<Arc<Self>> {
        let server = TcpStream::connect(server)?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        let (writing, doomed, has_held) = Default::default();
        Ok(Arc::new(Self { client, server, writing, doomed, has_held }))
    }

    fn pass_requests(self: &Arc<Self>, shared: &Shared) -> io::Result<()> {
        let mut preamble = [0; 6];
        (&self.client).read_exact(&mut preamble)?;
        self.forward(&preamble)?;
        self.forward(&read_frame(&self.client)?)?;
        loop {
            let frame = read_frame(&self.client)?;
            let mut state = shared.lock();
            state.requests += 1;
            if state.to_drop.takes(&frame) {
                self.doomed.lock().unwrap().insert(call_id(&frame));
            }
            if state.to_hold.takes(&frame) {
                self.has_held.store(true, SeqCst);
                state.held.push((self.clone(), frame));
            } else {
                drop(state);
                self.forward(&frame)?;
            }
        }
    }

    fn pass_replies(self: &Arc<Self>, shared: &Shared) -> io::Result<()> {
        let (delayed, due) = mpsc::channel::<(Instant, Vec<u8>)>();
        let link = self.clone();
        thread::spawn(move || {
            for (time, frame) in due {
                thread::sleep(time.saturating_duration_since(Instant::now()));
                let _ = (&link.client).write_all(&frame);
            }
        });
        loop {
            let frame = read_frame(&self.server)?;
            let is_doomed = self.doomed.lock().unwrap().remove(&call_id(&frame));
            let mut state = shared.lock();
            if is_doomed {
                state.dropped += 1;
            } else {
                let _ = delayed.send((Instant::now() + state.delay, frame));
            }
        }
    }

    fn forward(&self, bytes: &[u8]) -> io::Result<()> {
        let _turn = self.writing.lock().unwrap();
        (&self.server).write_all(bytes)
    }

    fn close(&self) {
        let _ = self.client.shutdown(Shutdown::Both);
        if !self.has_held.load(SeqCst) {
            let _ = self.server.shutdown(Shutdown::Both);
        }
    }
}

/// With its four bytes of length.
fn read_frame(mut socket: &TcpStream) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    socket.read_exact(&mut length)?;
    let mut frame = vec![0; 4 + u32::from_be_bytes(length) as usize];
    frame[..4].copy_from_slice(&length);
    socket.read_exact(&mut frame[4..])?;
    Ok(frame)
}

/// The varint that follows the header's length and the tag of its first field.
fn call_id(frame: &[u8]) -> Vec<u8> {
    let varint_length = |bytes: &[u8]| 1 + bytes.iter().take_while(|&&byte| byte >= 0x80).count();
    let id = &frame[4 + varint_length(&frame[4..]) + 1..];
    id[..varint_length(id)].to_vec()
}
