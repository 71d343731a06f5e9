"""Hands generated text to a callback, as soon as it is whole characters."""

from collections.abc import Callable
from typing import Any

from transformers import TextStreamer


class Streamer(TextStreamer):  # type: ignore[misc]
    def __init__(self, tokenizer: Any, on_text: Callable[[str], object]) -> None:
        super().__init__(tokenizer, skip_prompt=True, skip_special_tokens=True)
        self._on_text = on_text

    def on_finalized_text(self, text: str, stream_end: bool = False) -> None:
        if text:
            self._on_text(text)
