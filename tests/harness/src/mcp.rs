//! An MCP client that shows every message as it is.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Command;

use serde_json::{Value, json};

use crate::PATIENCE;
use crate::process::Running;

pub const HANDSHAKE_REVISIONS: [&str; 4] = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"];
pub const STATELESS_REVISION: &str = "2026-07-28";

pub struct Client {
    /// The server, unless something else started it.
    pub process: Option<Running>,
    socket: BufReader<UnixStream>,
    /// Messages that came while another was awaited.
    unread: VecDeque<Value>,
    last_id: u64,
    /// What each request carries as `_meta`.
    meta: Option<Value>,
}

impl Client {
    /// Gives the server a socket for its stdio, as Claude Code does.
    pub fn spawn(command: &mut Command) -> Self {
        let (ours, theirs) = UnixStream::pair().unwrap();
        command.stdin(OwnedFd::from(theirs.try_clone().unwrap())).stdout(OwnedFd::from(theirs));
        let process = Running::spawn(command);
        // The command would keep the server's end open.
        command.stdin(std::process::Stdio::null()).stdout(std::process::Stdio::null());
        Self { process: Some(process), ..Self::on(ours) }
    }

    /// Talks to a server that something else started.
    pub fn attach(
        mut input: impl Write + Send + 'static,
        mut output: impl Read + Send + 'static,
    ) -> Self {
        let (ours, mut from_us) = UnixStream::pair().unwrap();
        let mut to_us = from_us.try_clone().unwrap();
        std::thread::spawn(move || pump(&mut from_us, &mut input));
        std::thread::spawn(move || pump(&mut output, &mut to_us));
        Self::on(ours)
    }

    fn on(socket: UnixStream) -> Self {
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.set_write_timeout(Some(PATIENCE)).unwrap();
        let socket = BufReader::new(socket);
        Self { process: None, socket, unread: VecDeque::new(), last_id: 0, meta: None }
    }

    pub fn pid(&self) -> u32 {
        self.process.as_ref().unwrap().0.id()
    }

    pub fn initialized(mut self) -> Self {
        self.open("2025-11-25");
        self
    }

    /// Begins as a client of `revision` does, and gives the server's first reply.
    pub fn open(&mut self, revision: &str) -> Value {
        if revision == STATELESS_REVISION {
            self.meta = Some(json!({
                "io.modelcontextprotocol/protocolVersion": revision,
                "io.modelcontextprotocol/clientCapabilities": {},
            }));
            return self.request("server/discover", json!({}));
        }
        let client = json!({"name": "test", "version": "1"});
        let params = json!({"protocolVersion": revision, "capabilities": {}, "clientInfo": client});
        let reply = self.request("initialize", params);
        self.notify("notifications/initialized", json!({}));
        reply
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.socket.get_mut().write_all(bytes).unwrap();
    }

    pub fn close_input(&mut self) {
        self.socket.get_ref().shutdown(std::net::Shutdown::Write).unwrap();
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        let message = json!({"jsonrpc": "2.0", "method": method, "params": params});
        self.write(format!("{message}\n").as_bytes());
    }

    /// Sends a request without waiting, and gives its id.
    pub fn send(&mut self, method: &str, mut params: Value) -> u64 {
        self.last_id += 1;
        if let Some(meta) = self.meta.as_ref().filter(|_| params["_meta"].is_null()) {
            params["_meta"] = meta.clone();
        }
        let message =
            json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params});
        self.write(format!("{message}\n").as_bytes());
        self.last_id
    }

    /// The next message of any kind, or `None` once the server has closed its output.
    #[track_caller]
    pub fn receive(&mut self) -> Option<Value> {
        self.unread.pop_front().or_else(|| self.read())
    }

    #[track_caller]
    pub fn wait_for(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        if let Some(index) = self.unread.iter().position(&wanted) {
            return self.unread.remove(index).unwrap();
        }
        loop {
            match self.read().expect("the server closed its output") {
                message if wanted(&message) => return message,
                other => self.unread.push_back(other),
            }
        }
    }

    #[track_caller]
    pub fn reply(&mut self, id: u64) -> Value {
        self.wait_for(|message| message["id"] == id)
    }

    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.reply(id)
    }

    pub fn start_call(&mut self, tool: &str, arguments: Value) -> u64 {
        self.send("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    pub fn tool_names(&mut self) -> Vec<String> {
        let listing = self.request("tools/list", json!({}));
        let tools = listing["result"]["tools"].as_array().unwrap().iter();
        tools.map(|tool| tool["name"].as_str().unwrap().into()).collect()
    }

    /// Lists the tools after each announced change, until `name` is there or, if not `wanted`,
    /// gone.
    #[track_caller]
    pub fn await_tool(&mut self, name: &str, wanted: bool) {
        while self.tool_names().iter().any(|it| it == name) != wanted {
            self.wait_for(|message| message["method"] == "notifications/tools/list_changed");
        }
    }

    /// A call's whole result.
    #[track_caller]
    pub fn content(&mut self, tool: &str, arguments: Value) -> Value {
        let id = self.start_call(tool, arguments);
        self.reply(id)["result"].take()
    }

    /// The JSON in a call's one text block.
    #[track_caller]
    pub fn result(&mut self, id: u64) -> Value {
        let reply = self.reply(id);
        let text = reply["result"]["content"][0]["text"].as_str();
        let result: Value =
            serde_json::from_str(text.unwrap_or_else(|| panic!("{reply}"))).unwrap();
        assert_eq!(reply["result"]["isError"] == true, result["success"] == false, "{reply}");
        result
    }

    /// Makes a call that must succeed.
    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let id = self.start_call(tool, arguments);
        let result = self.result(id);
        assert_ne!(result["success"], false, "{result}");
        result
    }

    /// Makes a call that must fail, and gives the reason.
    #[track_caller]
    pub fn refusal(&mut self, tool: &str, arguments: Value) -> String {
        let id = self.start_call(tool, arguments);
        let result = self.result(id);
        result["error"].as_str().unwrap_or_else(|| panic!("it succeeded: {result}")).into()
    }

    #[track_caller]
    pub fn speak(&mut self, text: &str) -> Value {
        self.call("speak", json!({"text": text}))
    }

    /// Speaks, and waits until it has been heard.
    #[track_caller]
    pub fn speak_fully(&mut self, text: &str) -> Value {
        self.call("speak", json!({"text": text, "wait": true}))
    }

    #[track_caller]
    fn read(&mut self) -> Option<Value> {
        let mut line = String::new();
        let count = self.socket.read_line(&mut line).expect("gave up waiting for the server");
        (count > 0)
            .then(|| serde_json::from_str(&line).unwrap_or_else(|_| panic!("not JSON: {line}")))
    }
}

/// Unlike `io::copy`, this never splices, which can hold a pipe's lock while it waits.
fn pump(from: &mut impl Read, to: &mut impl Write) -> std::io::Result<()> {
    let mut chunk = [0; 4096];
    while let count @ 1.. = from.read(&mut chunk)? {
        to.write_all(&chunk[..count])?;
    }
    Ok(())
}
