//! Checks the bot against Discord itself, as the settings stand now.

use agentwire_protocol::control::{Check, DiscordReport};
use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::account::{Account, id_of};
use super::rest::Rest;
use crate::subsystem::Common;

pub(super) const NO_TOKEN: &str = "there is no token; make a bot at \
    https://discord.com/developers/applications, and put its token in .env as DISCORD_BOT_TOKEN";
/// The application's flags for the Message Content intent, verified or not.
const MESSAGE_CONTENT: u64 = 1 << 18 | 1 << 19;
const ADMINISTRATOR: u64 = 1 << 3;
/// Needed only where the daemon makes channels.
const MANAGE_CHANNELS: (u32, &str) = (4, "Manage Channels");
const PERMISSIONS: &[(u32, &str)] = &[
    (6, "Add Reactions"),
    (10, "View Channels"),
    (11, "Send Messages"),
    (15, "Attach Files"),
    (16, "Read Message History"),
    (35, "Create Public Threads"),
    (38, "Send Messages in Threads"),
];

pub(super) async fn check(common: &Common) -> DiscordReport {
    let mut report = DiscordReport::default();
    if let Err(error) = fill(common, &mut report).await {
        let name = if error.to_string().contains("token") { "token" } else { "settings" };
        report.checks.push(Check::of(name, Err(error)));
    }
    report
}

async fn fill(common: &Common, report: &mut DiscordReport) -> Result<()> {
    let account = Account::read(&common.home, &common.config.current().settings.discord)?
        .context(NO_TOKEN)?;
    let rest = Rest::new(&account);
    let (user, application) =
        (rest.get("users/@me").await?, rest.get("oauth2/applications/@me").await?);
    let has_intent = application["flags"].as_u64().unwrap_or(0) & MESSAGE_CONTENT != 0;
    let intent = has_intent
        .then(|| "Message Content".into())
        .context("the Message Content intent is off; turn it on under Bot in the Developer Portal");
    report.checks.extend([
        Check::of(
            "token",
            anyhow::Ok(format!("the bot is {}", user["username"].as_str().unwrap_or_default())),
        ),
        Check::of("intent", intent),
        Check::of(
            "settings",
            account.check().map(|()| format!("users allowed: {}", account.allowed.len())),
        ),
        Check::of("permissions", permissions(&account, &rest).await),
    ]);
    let bits: u64 = PERMISSIONS.iter().chain([&MANAGE_CHANNELS]).map(|(bit, _)| 1 << bit).sum();
    report.invite = id_of(&application["id"]).map(|id| {
        format!("https://discord.com/oauth2/authorize?client_id={id}&scope=bot&permissions={bits}")
    });
    Ok(())
}

async fn permissions(account: &Account, rest: &Rest) -> Result<String> {
    let mut guild = account.guild;
    for channel in [account.tars, account.romilly].into_iter().flatten() {
        let channel = rest
            .get(&format!("channels/{channel}"))
            .await
            .with_context(|| format!("channel {channel}"))?;
        guild = guild.or(id_of(&channel["guild_id"]));
    }
    let guilds = rest.get("users/@me/guilds").await?;
    let is_ours = |it: &&Value| guild.is_none_or(|guild| id_of(&it["id"]) == Some(guild));
    let guild = guilds.as_array().into_iter().flatten().find(is_ours).context(
        "the bot is not in the server; open the invite link from `agentwire discord setup`",
    )?;
    let granted = id_of(&guild["permissions"]).unwrap_or(0);
    let needed = PERMISSIONS.iter().chain(account.guild.map(|_| &MANAGE_CHANNELS));
    let missing = Vec::from_iter(
        needed.filter(|(bit, _)| granted & (1 << bit | ADMINISTRATOR) == 0).map(|(_, name)| *name),
    );
    ensure!(
        missing.is_empty(),
        "the bot lacks {}; open the invite link from `agentwire discord setup` again",
        missing.join(", ")
    );
    Ok(format!("in {}", guild["name"].as_str().unwrap_or_default()))
}
