//! Requests to a world's HTTP listener, made by the real curl.

use std::process::Command;

use serde_json::Value;

use crate::process::{Lines, Running};
use crate::{World, program};

pub struct Answer {
    pub status: u16,
    head: String,
    pub body: String,
}

impl Answer {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    /// The body, or the last event in it.
    #[track_caller]
    pub fn json(&self) -> Value {
        let last = self.body.lines().rev().find_map(|line| line.strip_prefix("data: "));
        serde_json::from_str(last.unwrap_or(&self.body)).unwrap_or_else(|_| panic!("{}", self.body))
    }
}

impl World {
    pub fn bearer(&self) -> String {
        format!("Authorization: Bearer {}", self.read("http.token").trim())
    }

    /// A POST of `body`, or a GET if that is null.
    pub fn http(&self, path: &str, headers: &[&str], body: &Value) -> Answer {
        let mut curl = self.curl(path, headers);
        if !body.is_null() {
            std::fs::write(self.path("body"), body.to_string()).unwrap();
            curl.args([
                "-H",
                "Content-Type: application/json",
                "-H",
                "Expect:",
                "--data-binary",
                "@body",
            ]);
        }
        let printed =
            String::from_utf8(curl.args(["--max-time", "60"]).output().unwrap().stdout).unwrap();
        let (head, body) = printed.split_once("\r\n\r\n").expect("an HTTP answer");
        Answer { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() }
    }

    /// The lines of a GET's answer, which has begun.
    pub fn stream(&self, path: &str, headers: &[&str]) -> (Running, Lines) {
        let (curl, lines, _) = Running::watch(self.curl(path, headers).arg("--no-buffer"));
        lines.until("200");
        (curl, lines)
    }

    pub fn curl(&self, path: &str, headers: &[&str]) -> Command {
        let mut curl = self.command(program("curl"));
        curl.args(["--silent", "--include", "-H", "Accept: application/json, text/event-stream"]);
        curl.args(headers.iter().flat_map(|header| ["-H", header])).arg(self.url(path));
        curl
    }
}
