"""A bot on discord.py that uses everything the fake Discord has, to show that it is like the real one."""

import io
import os
import sys

import discord
import yarl

ADDRESS = sys.argv[1]
discord.http.Route.BASE = f"http://{ADDRESS}/api/v10"
discord.gateway.DiscordWebSocket.DEFAULT_GATEWAY = yarl.URL(f"ws://{ADDRESS}/")


class Bot(discord.Client):  # type: ignore[misc]
    async def on_ready(self) -> None:
        print("ready", flush=True)

    async def on_resumed(self) -> None:
        print("resumed", flush=True)

    async def on_message(self, message: discord.Message) -> None:
        if message.author.bot:
            return
        await message.add_reaction("👀")
        history = message.channel.history(after=discord.Object(1), oldest_first=True)
        texts = [each.content async for each in history]
        category = await message.guild.create_category("Things")
        await (await category.create_text_channel("made")).edit(name="renamed")
        thread = await message.create_thread(name="thread")
        buttons = discord.ui.View().add_item(discord.ui.Button(label="Allow", custom_id="yes"))
        file = discord.File(io.BytesIO(b"contents"), "note.txt")
        await thread.send("+".join(texts), file=file, view=buttons)

    async def on_interaction(self, interaction: discord.Interaction) -> None:
        await interaction.response.edit_message(content=interaction.user.name, view=None)


intents = discord.Intents(guilds=True, guild_messages=True, message_content=True)
bot = Bot(intents=intents, allowed_mentions=discord.AllowedMentions.none(), guild_ready_timeout=0.1)
bot.run(os.environ["DISCORD_BOT_TOKEN"])
