//! The limits in `docs/limits.md`, each at its value and just past it.

mod connections;
mod deadlines;
mod discord;
mod remotes;
mod runs;
mod speech;

use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::net::UnixStream;

use agentwire_harness::{PATIENCE, World, assert_has};
use agentwire_protocol::frame::{Channel, Frame, Hello};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use serde_json::Value;

/// Caps the daemon's memory and CPU time, so that a refusal has to be cheap.
fn capped(world: World) -> World {
    ["--data=500000000", "--cpu=60"].iter().for_each(|limit| world.limit_daemon(limit));
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, most, most).unwrap();
    world
}

/// What `attempt` gives must hold `sign` just past `limit`, and not at it.
#[track_caller]
fn check(limit: usize, sign: &str, mut attempt: impl FnMut(usize) -> String) {
    let under = attempt(limit);
    assert!(!under.contains(sign), "{under:.300}");
    assert_has!(attempt(limit + 1), sign);
}

fn text(length: usize) -> String {
    "x".repeat(length)
}

/// A connection to the socket, with no shim or command line in between.
struct Wire(UnixStream);

impl Wire {
    /// Also gives the daemon's greeting.
    fn open(world: &World, channel: Channel, room: &str) -> (Self, Frame) {
        let mut wire = Self(UnixStream::connect(world.home.join("daemon.sock")).unwrap());
        wire.0.set_read_timeout(Some(PATIENCE)).unwrap();
        wire.send(&Frame::Hello(Hello { pid: 0, channel, room: Some(room.into()) }));
        let greeting = wire.receive().unwrap();
        (wire, greeting)
    }

    /// Makes one request of the control channel, and gives its first reply.
    fn ask(world: &World, room: &str, request: &Value) -> String {
        let (mut wire, _) = Self::open(world, Channel::Control, room);
        wire.send(&Frame::Message(request.to_string().into()));
        match wire.receive() {
            Some(Frame::Message(reply)) => String::from_utf8(reply).unwrap(),
            other => panic!("{other:?}"),
        }
    }

    /// The daemon may have hung up already, which the next read shows.
    fn send(&mut self, frame: &Frame) {
        let _ = self.0.write_all(&frame.to_bytes());
    }

    fn receive(&mut self) -> Option<Frame> {
        let mut bytes = vec![0; 9];
        self.0.read_exact(&mut bytes).ok()?;
        let length = u32::from_le_bytes(bytes[5..].try_into().unwrap());
        (&self.0).take(length.into()).read_to_end(&mut bytes).unwrap();
        Frame::parse(&bytes).unwrap().map(|(frame, _)| frame)
    }
}

/// A connection to the HTTP listener at `url`, on which `sent` has been sent.
fn dial(url: &str, sent: &str) -> TcpStream {
    let mut stream = TcpStream::connect(url.trim_start_matches("http://")).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    let _ = stream.write_all(sent.as_bytes());
    stream
}

/// The status of the next answer, or `closed`.
fn status_of(mut stream: &TcpStream) -> String {
    let mut line = [0; 12];
    stream
        .read_exact(&mut line)
        .map_or("closed".into(), |()| String::from_utf8_lossy(&line[9..]).into())
}

fn upgrade_request() -> &'static str {
    "GET /ws HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\
     Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
}

fn initialize_request(bearer: &str) -> String {
    let body = r#"{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25",
        "capabilities":{},"clientInfo":{"name":"test","version":"1"}}}"#;
    format!(
        "POST /mcp HTTP/1.1\r\nHost: localhost\r\n{bearer}\r\nContent-Type: application/json\r\n\
         Accept: application/json, text/event-stream\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    )
}
