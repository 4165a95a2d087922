//! The real portal, in two generations, and a fake of the first, which was never packaged.

use std::net::{TcpListener, TcpStream};
use std::process::Stdio;
use std::sync::mpsc::{self, Receiver};

use axum::extract::Path;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};

use crate::http::HttpServer;
use crate::process::{Lines, Running};
use crate::service::{Kind, Service};
use crate::world::succeed;
use crate::{World, eventually, peer, program, repository};

pub const NEW: &str = "1.74.1";
pub const ONE_POINT_ZERO: &str = "1.0.3";
pub const TOKEN: &str = "portal-token-0042";

pub struct Portal {
    pub process: Running,
    pub url: String,
    pub speech: Service,
}

impl Portal {
    /// Starts a portal that shares its `config.yaml` with the world's daemon.
    pub fn start(world: &World, version: &str, tls: bool) -> Self {
        let speech = Service::start(Kind::Chatterbox);
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let ssl = if tls {
            ", ssl: {cert: ~/.agentwire/cert.pem, key: ~/.agentwire/key.pem}"
        } else {
            ""
        };
        let backend = if version == NEW { "custom" } else { "chatterbox" };
        world.configure(&format!(
            "server: {{host: 127.0.0.1, port: {port}{ssl}}}\n\
             tts: {{backend: {backend}, url: '{}', default_voice: amy, exaggeration: 0.4}}\n\
             stt: {{backend: none}}\nscheduler: {{autostart: false}}\n",
            speech.url()
        ));
        world.write("portal.token", format!("{TOKEN}\n"));
        if tls {
            make_certificate(world, "cert.pem", "key.pem");
        }
        // The portal runs `agentwire` and `tmux` from its PATH, and with the real ones it would
        // start a coding agent. These stubs must stay.
        std::fs::create_dir_all(world.path("stubs")).unwrap();
        for name in ["agentwire", "tmux"] {
            let _ = std::os::unix::fs::symlink(program("false"), world.path("stubs").join(name));
        }
        let mut serve = world.command(peer("python/bin/python"));
        serve
            .env("PYTHONPATH", peer(&format!("python/portal-{version}")))
            .env("PATH", world.path("stubs"));
        serve
            .args(["-m", "agentwire", "portal", "serve"])
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let process = Running::spawn(&mut serve);
        eventually("the portal listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        Self {
            process,
            url: format!("http{}://127.0.0.1:{port}", if tls { "s" } else { "" }),
            speech,
        }
    }

    /// Opens `room` as a browser does. The lines are the texts that the portal speaks there.
    pub fn listen(&self, world: &World, room: &str) -> (Running, Lines) {
        let mut listener = world.command(peer("python/bin/python"));
        listener.arg(repository().join("tests/peers/portal_listener.py"));
        let (process, heard, _) =
            Running::watch(listener.args([&format!("{}/ws/{room}", self.url), TOKEN]));
        heard.until("listening");
        (process, heard)
    }
}

/// Makes a certificate as the portal does: self-signed, marked as a CA, and naming no host.
pub fn make_certificate(world: &World, certificate: &str, key: &str) {
    let mut openssl = world.command(program("openssl"));
    openssl
        .current_dir(&world.home)
        .args(["req", "-x509", "-newkey", "rsa:2048", "-days", "365", "-nodes"]);
    succeed(openssl.args(["-subj", "/CN=localhost", "-out", certificate, "-keyout", key]));
}

/// The first generation, with or without its later listener check, for which only `shop` has a
/// listener. It gives each post's route and body.
pub fn first_generation(checks_listeners: bool) -> (HttpServer, Receiver<(String, Value)>) {
    let (sender, posts) = mpsc::channel();
    let note = move |uri: axum::http::Uri, Json(body): Json<Value>| async move {
        let fails = body["voice"] == "bob";
        let _ = sender.send((uri.to_string(), body));
        Json(if fails { json!({"error": "disk full"}) } else { json!({"success": true}) })
    };
    let mut routes = Router::new()
        .route("/api/say/{room}", post(note.clone()))
        .route("/api/room/{room}/config", post(note))
        .route("/api/voices", get(Json(json!(["amy", "bob"]))));
    if checks_listeners {
        let check =
            async |Path(room): Path<String>| Json(json!({"has_connections": room == "shop"}));
        routes = routes.route("/api/rooms/{room}/connections", get(check));
    }
    (HttpServer::start(routes), posts)
}
