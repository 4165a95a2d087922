"""Whisper's word error rate on AgentWire's Piper backend and on piper-tts, with the same voice.

The sentences in sentences.txt are model-written. Both engines keep the voice's own noise, so the
figures vary a little from run to run. Each misheard sentence is shown on stderr.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import wave
from pathlib import Path

import jiwer
import soxr
import torch
from piper import PiperVoice
from transformers import WhisperForConditionalGeneration, WhisperProcessor

WHISPER = "openai/whisper-base"
WHISPER_RATE = 16_000
COMMAND_SECONDS = 180


def record_agentwire(binaries: Path, voice: Path, sentences: list[str], home: Path) -> list[Path]:
    """Has a daemon of its own, in `home`, write each sentence to a file."""
    environment = {
        "HOME": str(home),
        "PATH": f"{binaries}{os.pathsep}{os.environ.get('PATH', os.defpath)}",
        "PULSE_SERVER": f"unix:{home}/no-sound-server",
    }

    def agentwire(*arguments: str | Path) -> None:
        subprocess.run(
            [binaries / "agentwire", *arguments],
            env=environment,
            cwd=home,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            timeout=COMMAND_SECONDS,
            check=True,
        )

    # Naming the backend keeps any other from speaking in its place.
    (home / ".agentwire").mkdir(mode=0o700)
    (home / ".agentwire/config.yaml").write_text("tts: {backend: piper, announce: false}\n")
    files = [home / f"agentwire-{number}.wav" for number in range(len(sentences))]
    try:
        agentwire("daemon", "start")
        agentwire("voices", "add", voice)
        for sentence, file in zip(sentences, files):
            agentwire("say", "--voice", voice.stem, "--out", file, sentence)
    finally:
        agentwire("daemon", "stop")
    return files


def record_piper(voice: Path, sentences: list[str], folder: Path) -> list[Path]:
    piper = PiperVoice.load(voice)
    files = [folder / f"piper-{number}.wav" for number in range(len(sentences))]
    for sentence, file in zip(sentences, files):
        with wave.open(str(file), "wb") as sound:
            piper.synthesize_wav(sentence, sound)
    return files


class Listener:
    """Whisper, decoding greedily, and its English normaliser."""

    def __init__(self) -> None:
        torch.set_num_threads(1)
        self.processor = WhisperProcessor.from_pretrained(WHISPER)
        self.model = WhisperForConditionalGeneration.from_pretrained(WHISPER)

    def normalise(self, text: str) -> str:
        return str(self.processor.tokenizer.normalize(text))

    def transcribe(self, file: Path) -> str:
        with wave.open(str(file), "rb") as sound:
            if (sound.getnchannels(), sound.getsampwidth()) != (1, 2):
                raise ValueError(f"{file.name} is not mono 16-bit sound")
            rate, frames = sound.getframerate(), bytearray(sound.readframes(sound.getnframes()))
        samples = torch.frombuffer(frames, dtype=torch.int16) / 32768
        inputs = self.processor(
            soxr.resample(samples.numpy(), rate, WHISPER_RATE),
            sampling_rate=WHISPER_RATE,
            return_attention_mask=True,
            return_tensors="pt",
        )
        tokens = self.model.generate(**inputs, language="en", task="transcribe")
        return str(self.processor.batch_decode(tokens, skip_special_tokens=True)[0])


def score(listener: Listener, engine: str, sentences: list[str], files: list[Path]) -> str:
    """The table's row for `engine`."""
    meant = [listener.normalise(sentence) for sentence in sentences]
    heard = [listener.normalise(listener.transcribe(file)) for file in files]
    for reference, transcript in zip(meant, heard):
        if reference != transcript:
            print(f"{engine}: {reference!r} was heard as {transcript!r}", file=sys.stderr)
    counts = jiwer.process_words(meant, heard)
    errors = counts.substitutions + counts.deletions + counts.insertions
    words = counts.hits + counts.substitutions + counts.deletions
    return f"| {engine} | {errors} | {words} | {errors / words:.1%} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binaries", type=Path, help="the folder with agentwire and agentwired")
    parser.add_argument("voice", type=Path, help="a Piper .onnx file, with its JSON beside it")
    arguments = parser.parse_args()
    binaries, voice = arguments.binaries.absolute(), arguments.voice.absolute()
    sentences = Path(__file__).with_name("sentences.txt").read_text(encoding="utf-8").splitlines()

    with tempfile.TemporaryDirectory(prefix="agentwire-") as name:
        recordings = {
            "AgentWire": record_agentwire(binaries, voice, sentences, Path(name)),
            "piper-tts": record_piper(voice, sentences, Path(name)),
        }
        listener = Listener()
        rows = [score(listener, engine, sentences, files) for engine, files in recordings.items()]
    print("| Engine | Errors | Words | WER |", "|---|---:|---:|---:|", *rows, sep="\n")


if __name__ == "__main__":
    main()
