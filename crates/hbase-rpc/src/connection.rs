//! One socket to one service of one server, shared by any number of calls.
//!
//! A caller writes a small request itself if the socket is free, which saves a thread hop. Other
//! requests queue, and the connection's task writes them together. That task also reads the
//! replies, which come in any order, and watches the timeouts, so a call needs no timer.
//!
//! A timeout retires the connection, since it may be a black hole: it gets no new calls, and
//! closes when the old ones have ended.

use std::{
    collections::{HashMap, VecDeque},
    future::pending,
    io::{self, ErrorKind},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::{
    io::{AsyncReadExt, BufReader},
    net::{
        TcpStream,
        tcp::{OwnedReadHalf, OwnedWriteHalf},
    },
    runtime::Handle,
    sync::{Notify, oneshot},
};

use crate::{
    Error,
    failure::{Exception, Failure, Tried},
    frame::{NO_CALL, Reply, Request, Service},
};

/// Requests up to this size are written by their callers, or joined in the queue.
const SMALL_BYTES: usize = 64 << 10;
/// Beyond this, memory for a reply is taken only as its bytes arrive.
const TRUSTED_LENGTH: usize = 8 << 20;
const WATCH_INTERVAL: Duration = Duration::from_millis(100);

pub struct Connection {
    server: String,
    next_id: AtomicU32,
    is_retired: AtomicBool,
    state: Mutex<State>,
    /// Passes the turn to write from a caller to the task.
    handover: Notify,
}

struct State {
    /// `None` until connected, and once closed.
    socket: Option<Arc<OwnedWriteHalf>>,
    calls: HashMap<u32, Call>,
    queue: VecDeque<Vec<u8>>,
    /// Someone has the turn to write, and will see to the queue before giving it up.
    is_writing: bool,
    /// What a call gets that comes too late.
    closed: Option<Failure>,
}

struct Call {
    sent: Instant,
    timeout: Duration,
    reply: oneshot::Sender<Tried<Reply>>,
}

/// A request on its way. Dropping this does not recall it.
pub struct Sent(Tried<oneshot::Receiver<Tried<Reply>>>);

impl Sent {
    pub async fn reply(self) -> Tried<Reply> {
        self.0?.await.unwrap_or_else(|_| Err(Failure::Lost("the client has stopped".into())))
    }
}

impl Connection {
    /// Connects to `route` in the background. `server` is the name for messages.
    pub fn open(runtime: &Handle, server: &str, route: String, service: Service) -> Arc<Self> {
        let connection = Arc::new(Self {
            server: server.to_owned(),
            next_id: AtomicU32::new(0),
            is_retired: AtomicBool::new(false),
            state: Mutex::new(State {
                socket: None,
                calls: HashMap::new(),
                queue: VecDeque::from([service.greeting()]),
                is_writing: true,
                closed: None,
            }),
            handover: Notify::new(),
        });
        let this = connection.clone();
        runtime.spawn(async move {
            let failure = tokio::select! {
                failure = this.serve(&route, service) => failure,
                failure = this.watch() => failure,
            };
            this.close(failure);
        });
        connection
    }

    pub fn is_retired(&self) -> bool {
        self.is_retired.load(Relaxed)
    }

    pub fn send(&self, request: &Request<'_>) -> Sent {
        Sent(self.start(request))
    }

    fn start(&self, request: &Request<'_>) -> Tried<oneshot::Receiver<Tried<Reply>>> {
        // Java reads the id as signed, and gives meanings to negative ones.
        let id = self.next_id.fetch_add(1, Relaxed) & i32::MAX as u32;
        let mut frame = request.encode(id)?;
        let (reply, receiver) = oneshot::channel();
        let call = Call { sent: Instant::now(), timeout: request.timeout, reply };

        let mut state = self.state.lock();
        if let Some(failure) = &state.closed {
            return Err(failure.clone());
        }
        state.calls.insert(id, call);
        if state.is_writing {
            match state.queue.back_mut() {
                Some(last) if last.len() + frame.len() <= SMALL_BYTES => last.append(&mut frame),
                _ => state.queue.push_back(frame),
            }
            return Ok(receiver);
        }
        state.is_writing = true;
        let socket = state.socket.clone().filter(|_| frame.len() <= SMALL_BYTES);
        drop(state);

        // An error is left for the task to meet again.
        let written = socket.and_then(|socket| socket.try_write(&frame).ok());
        frame.drain(..written.unwrap_or(0));
        let mut state = self.state.lock();
        if !frame.is_empty() {
            state.queue.push_front(frame);
        }
        if state.queue.is_empty() {
            state.is_writing = false;
        } else {
            self.handover.notify_one();
        }
        Ok(receiver)
    }

    async fn serve(&self, route: &str, service: Service) -> Failure {
        let connected = TcpStream::connect(route).await;
        let (reader, writer) = match connected.and_then(|s| s.set_nodelay(true).map(|()| s)) {
            Ok(stream) => stream.into_split(),
            Err(error) => {
                return Failure::Unsent(format!("cannot connect to {}: {error}", self.server));
            }
        };
        let writer = Arc::new(writer);
        self.state.lock().socket = Some(writer.clone());
        let write = async {
            // The reader ends the connection, since the server may have said why it hung up.
            let _ = self.write_queue(&writer).await;
            self.is_retired.store(true, Relaxed);
            pending().await
        };
        tokio::select! {
            failure = self.read_replies(reader, service) => failure,
            never = write => never,
        }
    }

    async fn write_queue(&self, socket: &OwnedWriteHalf) -> io::Result<()> {
        loop {
            let next = {
                let mut state = self.state.lock();
                state.is_writing = !state.queue.is_empty();
                state.queue.pop_front()
            };
            let Some(bytes) = next else {
                self.handover.notified().await;
                continue;
            };
            let mut rest = &bytes[..];
            while !rest.is_empty() {
                socket.writable().await?;
                match socket.try_write(rest) {
                    Ok(written) => rest = &rest[written..],
                    Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                    Err(error) => return Err(error),
                }
            }
        }
    }

    async fn read_replies(&self, socket: OwnedReadHalf, service: Service) -> Failure {
        let server = &self.server;
        let foreign = || Failure::Lost(format!("{server} does not speak HBase's protocol"));
        let mut socket = BufReader::with_capacity(SMALL_BYTES, socket);
        loop {
            let frame = match read_frame(&mut socket, service.max_reply_bytes()).await {
                Ok(frame) => frame,
                Err(error) if error.kind() == ErrorKind::InvalidData => return foreign(),
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                    return Failure::Lost(format!("{server} closed the connection"));
                }
                Err(error) => {
                    return Failure::Lost(format!("the connection to {server} broke: {error}"));
                }
            };
            match Reply::parse(frame.into()) {
                Err(_) => return foreign(),
                Ok((NO_CALL, Err(exception))) => return self.refusal(&exception),
                Ok((id, reply)) => {
                    let call = self.state.lock().calls.remove(&id);
                    if let Some(call) = call {
                        let _ = call.reply.send(reply.map_err(Failure::Thrown));
                    }
                }
            }
        }
    }

    fn refusal(&self, exception: &Exception) -> Failure {
        let server = &self.server;
        let problem = match exception.class.as_str() {
            "AccessDeniedException" | "BadAuthException" | "SaslException" => {
                "demands authentication, and Kerberos and other SASL methods are not supported"
            }
            "UnknownServiceException" | "WrongVersionException" => {
                "is not a master or region server of a supported version, 2.5 or 2.6"
            }
            _ => return Failure::Lost(format!("{server} refused the connection: {exception}")),
        };
        Error::Unsupported(format!("HBase at {server} {problem} ({exception})")).into()
    }

    /// Ends calls that are overdue, and returns when the connection is of no more use.
    async fn watch(&self) -> Failure {
        loop {
            tokio::time::sleep(WATCH_INTERVAL).await;
            let now = Instant::now();
            let is_overdue = |call: &Call| now.duration_since(call.sent) >= call.timeout;
            let mut state = self.state.lock();
            if state.socket.is_none() && state.calls.values().any(is_overdue) {
                return Failure::Unsent(format!("cannot connect to {}: timed out", self.server));
            }
            for (_, call) in state.calls.extract_if(|_, call| is_overdue(call)) {
                self.is_retired.store(true, Relaxed);
                let _ = call.reply.send(Err(Failure::TimedOut(self.server.clone())));
            }
            if self.is_retired() && state.calls.is_empty() {
                return Failure::Lost(format!("{} stopped replying", self.server));
            }
        }
    }

    fn close(&self, failure: Failure) {
        self.is_retired.store(true, Relaxed);
        let mut state = self.state.lock();
        state.socket = None;
        state.queue = VecDeque::new();
        for (_, call) in state.calls.drain() {
            let _ = call.reply.send(Err(failure.clone()));
        }
        state.closed = Some(match failure {
            Failure::Lost(why) => Failure::Unsent(why),
            other => other,
        });
    }
}

/// Each frame gets an allocation of its own, so that rows which are kept hold nothing else.
async fn read_frame(socket: &mut BufReader<OwnedReadHalf>, limit: usize) -> io::Result<Vec<u8>> {
    let length = socket.read_u32().await? as usize;
    if length > limit {
        return Err(ErrorKind::InvalidData.into());
    }
    let mut frame = Vec::with_capacity(length.min(TRUSTED_LENGTH));
    let mut rest = socket.take(length as u64);
    while frame.len() < length {
        if rest.read_buf(&mut frame).await? == 0 {
            return Err(ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(frame)
}
