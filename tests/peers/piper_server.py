"""Keeps piper-tts warm for the benchmark: for each line in, prints milliseconds to first audio."""

import sys
import time

import onnxruntime
from piper import PiperVoice


def main(model: str, threads: int) -> None:
    voice = PiperVoice.load(model)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    voice.session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    for line in sys.stdin:
        began = time.perf_counter()
        next(iter(voice.synthesize(line)))
        print((time.perf_counter() - began) * 1e3, flush=True)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
