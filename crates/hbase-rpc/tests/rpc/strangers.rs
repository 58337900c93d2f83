//! Peers that the client cannot work with must be told apart, in plain words and within seconds.

use std::{
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    thread,
    time::{Duration, Instant},
};

use bennu_hbase_rpc::{Client, Error, Options};

fn listen(serve: impl Fn(TcpStream) -> std::io::Result<()> + Copy + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            thread::spawn(move || serve(socket));
        }
    });
    address
}

async fn error_of(address: &str, seconds: u64) -> Error {
    let began = Instant::now();
    let options = Options { deadline: Duration::from_secs(seconds), ..Options::default() };
    let error = Client::connect(&[address.to_owned()], options).await.err().expect("an error");
    assert!(began.elapsed() < Duration::from_secs(10));
    error
}

async fn assert_unavailable(address: &str, seconds: u64, words: &str) {
    let error = error_of(address, seconds).await;
    let is_clear = |why: &str| why.contains(address) && why.contains(words);
    assert!(matches!(&error, Error::Unavailable(why) if is_clear(why)), "{error:?}");
}

async fn assert_unsupported(address: &str, words: &str) {
    let error = error_of(address, 60).await;
    assert!(matches!(&error, Error::Unsupported(why) if why.contains(words)), "{error:?}");
}

/// Bytes of less than 128, led by their length.
fn delimited(bytes: &[u8]) -> Vec<u8> {
    [&[bytes.len() as u8], bytes].concat()
}

fn field(tag: u8, bytes: &[u8]) -> Vec<u8> {
    [&[tag << 3 | 2], &*delimited(bytes)].concat()
}

fn write_frame(socket: &mut TcpStream, messages: &[&[u8]]) -> std::io::Result<()> {
    let frame: Vec<u8> = messages.iter().flat_map(|message| delimited(message)).collect();
    socket.write_all(&[&(frame.len() as u32).to_be_bytes(), &*frame].concat())
}

fn read_frame(socket: &mut TcpStream) -> std::io::Result<Vec<u8>> {
    let mut length = [0; 4];
    socket.read_exact(&mut length)?;
    let mut frame = vec![0; u32::from_be_bytes(length) as usize];
    socket.read_exact(&mut frame).map(|()| frame)
}

/// As a server does: an exception for call -1, and then it hangs up.
fn refuse(mut socket: TcpStream, class: &str, message: &str) -> std::io::Result<()> {
    socket.read_exact(&mut [0; 6])?;
    let exception = [field(1, class.as_bytes()), field(2, message.as_bytes())].concat();
    let header = [&[8, 0xff, 0xff, 0xff, 0xff, 0x0f], &*field(2, &exception)].concat();
    write_frame(&mut socket, &[&header])
}

/// Names itself as the master and as meta's server, and then tells its version.
fn introduce(mut socket: TcpStream, version: &str) -> std::io::Result<()> {
    let port = socket.local_addr()?.port();
    let port = [2 << 3, port as u8 | 0x80, (port >> 7) as u8 | 0x80, (port >> 14) as u8];
    let server = [&*field(1, b"127.0.0.1"), &port].concat();
    socket.read_exact(&mut [0; 6])?;
    read_frame(&mut socket)?;
    loop {
        let request = read_frame(&mut socket)?;
        let asks_for = |what: &[u8]| request.windows(what.len()).any(|bytes| bytes == what);
        let body = if asks_for(b"Master") {
            server.clone()
        } else if asks_for(b"Meta") {
            field(2, &server)
        } else {
            field(1, &field(1, version.as_bytes()))
        };
        write_frame(&mut socket, &[&request[1..3], &field(1, &body)])?;
    }
}

pub async fn a_closed_port_is_named() {
    // The port is taken, so that nobody else can listen on it.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    assert_unavailable(&socket.local_addr().unwrap().to_string(), 60, "cannot connect").await;
    assert_unavailable("no port", 1, "cannot connect").await;
}

pub async fn a_peer_that_is_not_hbase_is_named() {
    let web = listen(|mut socket| {
        socket.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n")?;
        socket.read_to_end(&mut Vec::new()).map(drop)
    });
    assert_unavailable(&web, 1, "does not speak HBase's protocol").await;
    assert_unavailable(&listen(|_| Ok(())), 1, "not ZooKeeper's").await;
}

pub async fn a_silent_peer_times_out() {
    let silent = listen(|mut socket| socket.read_to_end(&mut Vec::new()).map(drop));
    assert_unavailable(&silent, 60, "did not reply").await;
}

pub async fn a_demand_for_kerberos_is_refused() {
    let class = "org.apache.hadoop.hbase.security.AccessDeniedException";
    let secure = listen(move |socket| refuse(socket, class, "Authentication is required"));
    assert_unsupported(&secure, "Kerberos").await;
}

pub async fn old_and_new_versions_are_refused() {
    let class = "org.apache.hadoop.hbase.ipc.UnknownServiceException";
    let ancient = listen(move |socket| refuse(socket, class, "ClientMetaService"));
    assert_unsupported(&ancient, "2.5 or 2.6").await;
    for version in ["2.4.18", "2.50.0", "3.0.0-beta-1"] {
        let peer = listen(move |socket| introduce(socket, version));
        assert_unsupported(&peer, &format!("HBase {version} is not supported")).await;
    }
    let supported = listen(|socket| introduce(socket, "2.5.11-hadoop3"));
    Client::connect(&[supported], Options::default()).await.unwrap();
}
