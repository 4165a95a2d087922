//! Plays through PulseAudio, or PipeWire's server for the same protocol. No audio library is
//! linked.
//!
//! This uses the crate's messages on a tokio socket, not its client, which takes a thread and
//! ignores a stream that the server has killed.

use std::env;
use std::ffi::CString;
use std::io::Cursor;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use pulseaudio::protocol::stream::{BufferAttr, StreamFlags};
use pulseaudio::protocol::{
    self, AuthParams, AuthReply, ChannelMap, Command, CreatePlaybackStreamReply,
    PlaybackStreamParams, Prop, Props, PulseError, SampleFormat, SampleSpec, TagStructReader,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;

use super::{Attempt, no_device};
use crate::voice::audio::Reel;

/// What the server holds for us, which is how long the daemon may stall without a gap.
const BUFFER_MS: u32 = 1000;
/// The device's own latency, which is how soon sound starts and stops.
const LATENCY_MS: u32 = 20;
/// The sink that both servers invent when there is no real one.
const DUMMY_SINK: &std::ffi::CStr = c"auto_null";
const MAX_PACKET_BYTES: u32 = 1 << 20;
const LOST: &str = "the sound server went away while speaking";

pub(super) fn describe() -> Option<String> {
    socket_path().map(|_| "PulseAudio or PipeWire".into())
}

pub(super) async fn play(
    device: Option<&str>,
    rate: u32,
    reel: &mut Reel,
    started: &(dyn Fn() + Sync),
) -> Result<Attempt> {
    let mut server = match Server::connect().await {
        Ok(server) => server,
        Err(why) => return Ok(Attempt::Unavailable(why)),
    };
    // From here a failure is final. A player would only reach the same server.
    let channel = server.open_stream(device, rate).await?;
    while let Some(chunk) = reel.next().await? {
        server.write(channel, &chunk.to_bytes()).await?;
        started();
    }
    server.ask(&Command::DrainPlaybackStream(channel)).await?;
    Ok(Attempt::Played)
}

fn socket_path() -> Option<PathBuf> {
    if let Some(servers) = env::var("PULSE_SERVER").ok().filter(|servers| !servers.is_empty()) {
        let addresses = servers.split_whitespace().filter_map(|it| it.rsplit('}').next());
        let mut paths = addresses.map(|it| PathBuf::from(it.trim_start_matches("unix:")));
        return paths.find(|path| path.is_absolute() && path.exists());
    }
    let under =
        |variable, tail| env::var_os(variable).map(|folder| PathBuf::from(folder).join(tail));
    let usual = [
        under("PULSE_RUNTIME_PATH", "native"),
        under("XDG_RUNTIME_DIR", "pulse/native"),
        // Some agents, which may start the daemon, clear the variables above.
        Some(format!("/run/user/{}/pulse/native", nix::unistd::getuid()).into()),
    ];
    usual.into_iter().flatten().find(|path| path.exists())
}

/// Even a server that checks no cookie hangs up on an empty one.
fn cookie() -> Vec<u8> {
    let stored = pulseaudio::cookie_path_from_env().and_then(|path| std::fs::read(path).ok());
    stored.filter(|cookie| cookie.len() == 256).unwrap_or_else(|| vec![0; 256])
}

struct Server {
    socket: BufReader<UnixStream>,
    version: u16,
    /// How many more bytes of sound the server has asked for.
    wanted: usize,
}

impl Server {
    async fn connect() -> Result<Self> {
        let path = socket_path().context("no PulseAudio or PipeWire server is running")?;
        let greet = async {
            let socket = BufReader::new(UnixStream::connect(&path).await?);
            let mut server = Self { socket, version: protocol::MAX_VERSION, wanted: 0 };
            let (version, cookie) = (server.version, cookie());
            let auth = AuthParams { version, supports_shm: false, supports_memfd: false, cookie };
            let reply = server.ask(&Command::Auth(auth)).await?;
            let reply: AuthReply = TagStructReader::new(&mut &reply[..], version).read()?;
            server.version = version.min(reply.version);
            let mut props = Props::new();
            props.set(Prop::ApplicationName, c"AgentWire");
            server.ask(&Command::SetClientName(props)).await?;
            anyhow::Ok(server)
        };
        greet.await.with_context(|| format!("cannot use the sound server at {}", path.display()))
    }

    async fn open_stream(&mut self, device: Option<&str>, rate: u32) -> Result<u32> {
        let bytes_in = |milliseconds: u32| rate * milliseconds / 1000 * 2;
        let mut props = Props::new();
        props.set(Prop::MediaName, c"Speech");
        let stream = PlaybackStreamParams {
            sample_spec: SampleSpec { format: SampleFormat::S16Le, channels: 1, sample_rate: rate },
            channel_map: ChannelMap::mono(),
            sink_name: device.map(CString::new).transpose()?,
            buffer_attr: BufferAttr {
                target_length: bytes_in(BUFFER_MS),
                pre_buffering: bytes_in(2 * LATENCY_MS),
                minimum_request_length: bytes_in(LATENCY_MS),
                ..BufferAttr::default()
            },
            // This makes the request length the device's latency, whatever the buffer's size.
            flags: StreamFlags { early_requests: true, ..StreamFlags::default() },
            props,
            ..PlaybackStreamParams::default()
        };
        let reply =
            self.ask(&Command::CreatePlaybackStream(stream)).await.map_err(|error| {
                match (error.downcast_ref(), device) {
                    (Some(Refusal(PulseError::NoEntity)), Some(device)) => anyhow!(
                        "audio.device {device:?} doesn't exist; \
                     `pactl list short sinks` gives the names"
                    ),
                    (Some(Refusal(PulseError::NoEntity)), None) => {
                        anyhow!(no_device("the sound server has no output"))
                    }
                    _ => error,
                }
            })?;
        let reply: CreatePlaybackStreamReply =
            TagStructReader::new(&mut &reply[..], self.version).read()?;
        ensure!(
            reply.sink_name.as_deref() != Some(DUMMY_SINK) || device.is_some(),
            no_device("the sound server has only its dummy output")
        );
        self.wanted += reply.requested_bytes as usize;
        Ok(reply.channel)
    }

    async fn write(&mut self, channel: u32, mut sound: &[u8]) -> Result<()> {
        while !sound.is_empty() {
            while self.wanted < 2 {
                self.receive().await?;
            }
            let (now, later) = sound.split_at(sound.len().min(self.wanted & !1));
            let mut packet = Vec::new();
            protocol::write_memblock(&mut packet, channel, now, 0)?;
            self.socket.write_all(&packet).await.context(LOST)?;
            (self.wanted, sound) = (self.wanted - now.len(), later);
        }
        Ok(())
    }

    /// Sends a command and gives the body of its reply. Only one is ever outstanding.
    async fn ask(&mut self, command: &Command) -> Result<Vec<u8>> {
        let mut packet = Vec::new();
        protocol::write_command_message(&mut packet, 0, command, self.version)?;
        self.socket.write_all(&packet).await.context(LOST)?;
        loop {
            if let Some(reply) = self.receive().await? {
                return Ok(reply);
            }
        }
    }

    /// Handles one packet, and gives its body if it is a reply.
    async fn receive(&mut self) -> Result<Option<Vec<u8>>> {
        let mut header = [0; protocol::DESCRIPTOR_SIZE];
        self.socket.read_exact(&mut header).await.ok().context(LOST)?;
        let length = protocol::read_descriptor(&mut &header[..])?.length;
        ensure!(length <= MAX_PACKET_BYTES, "the sound server sent a packet of {length} bytes");
        let mut packet = Cursor::new(vec![0; length as usize]);
        self.socket.read_exact(packet.get_mut()).await.ok().context(LOST)?;
        match Command::read_tag_prefixed(&mut packet, self.version).map(|(_, command)| command) {
            Ok(Command::Reply) => {
                let body = packet.position() as usize;
                return Ok(Some(packet.into_inner().split_off(body)));
            }
            Ok(Command::Error(error)) => bail!(Refusal(error)),
            Ok(Command::PlaybackStreamKilled(_)) => {
                bail!("the sound device went away while speaking")
            }
            Ok(Command::Request(request)) => self.wanted += request.length as usize,
            // The rest is news, such as a move to another device, some of it unknown to the crate.
            _ => {}
        }
        Ok(None)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the sound server refused: {0}")]
struct Refusal(PulseError);
