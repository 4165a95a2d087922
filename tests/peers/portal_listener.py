"""Listens to a room as a browser does, and prints each text that the portal starts to speak."""

import asyncio
import sys

import aiohttp


async def listen(url: str, token: str) -> None:
    protocols = [f"agentwire.bearer.{token}"] if token else []
    async with aiohttp.ClientSession() as session:
        # The test's own portal, whose certificate was made a moment ago.
        socket = await session.ws_connect(url, protocols=protocols, ssl=False)
        print("listening", flush=True)
        async for message in socket:
            event = message.json()
            if event["type"] == "tts_start":
                print(event["text"], flush=True)


if __name__ == "__main__":
    asyncio.run(listen(sys.argv[1], sys.argv[2]))
