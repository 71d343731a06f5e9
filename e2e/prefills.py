"""Paged prefills with random contents, and their results worked out one query at a time."""

from dataclasses import dataclass

import numpy as np

from amdaie_flow.runtime.arguments import type_of
from e2e.harness import DTYPES

BF16 = DTYPES["bf16"]
CACHE = ("k_codes", "v_codes", "k_scales", "v_scales")
REQUIRED = ("q", "k", "v", *CACHE, "codebook", "block_table", "prefix_length")
ARGUMENTS = (*REQUIRED, "v_codebook", "query_starts")


def pack(codes, bits):
    """Along the last axis, lowest bits first."""
    planes = [(0, 4)] if bits == 4 else [(0, 2), (2, 1)]
    digits = [(codes[..., None] >> first + np.arange(count)) & 1 for first, count in planes]
    rows = np.concatenate([each.reshape(*codes.shape[:-1], -1) for each in digits], -1)
    return np.packbits(rows.astype(np.uint8), -1, bitorder="little")


@dataclass(frozen=True)
class Prefill:
    chunks: tuple = (32,)
    prefixes: tuple = (100,)
    query_heads: int = 4
    key_heads: int = 2
    width: int = 64
    page_size: int = 16
    bits: tuple = (4, 4)
    blocks: tuple = (1, 1)
    scale: float | None = None
    one_codebook: bool = False

    def draw(self, seed=0):
        """The op's arguments by name, and the result. Every slot that is not in use holds NaN."""
        rng = np.random.default_rng(seed)
        counts = [-(-prefix // self.page_size) for prefix in self.prefixes]
        pages = sum(counts) + 3
        order = rng.permutation(pages)
        table = np.full((len(counts), max(counts) + 1), -1, np.int32)
        slots = []
        for row, count, prefix in zip(table, counts, self.prefixes, strict=True):
            row[:count], order = order[:count], order[count:]
            tokens = np.arange(prefix)
            slots.append((row[tokens // self.page_size], tokens % self.page_size))

        heads = {"q": self.query_heads, "k": self.key_heads, "v": self.key_heads}
        arguments = {
            name: rng.normal(size=(sum(self.chunks), count, self.width)).astype(BF16)
            for name, count in heads.items()
        }
        shape, cached = (pages, self.page_size, self.key_heads), {}
        for side, bits, blocks in zip("kv", self.bits, self.blocks, strict=True):
            codes = rng.integers(1 << bits, size=(*shape, self.width))
            book = rng.normal(size=1 << bits).astype(BF16)
            book = arguments.get("codebook", book) if self.one_codebook else book
            scales = np.full((*shape, blocks), np.nan, BF16)
            for used in slots:
                scales[used] = rng.normal(size=scales[used].shape)
            products = book.astype(np.float32)[codes] * scales.repeat(self.width // blocks, -1)
            cached[side] = products.astype(BF16).astype(float)  # The op is defined to round them.
            arguments[f"{side}_codes"], arguments[f"{side}_scales"] = pack(codes, bits), scales
            arguments["codebook" if side == "k" else "v_codebook"] = book
        arguments["block_table"] = table
        arguments["prefix_length"] = np.array(self.prefixes, np.int32)
        arguments["query_starts"] = np.cumsum([0, *self.chunks], dtype=np.int32)
        return arguments, self._attend(arguments, cached, slots)

    def _attend(self, arguments, cached, slots):
        q, starts = arguments["q"].astype(float), arguments["query_starts"]
        scale = self.width**-0.5 if self.scale is None else self.scale
        result = np.zeros(q.shape)
        for start, stop, used in zip(starts, starts[1:], slots, strict=False):
            keys, values = (
                np.concatenate([cached[side][used], arguments[side][start:stop].astype(float)])
                .repeat(self.query_heads // self.key_heads, 1)
                .swapaxes(0, 1)
                for side in "kv"
            )
            for token in range(start, stop):
                seen = len(used[0]) + token - start + 1
                scores = np.einsum("hd,hjd->hj", q[token], keys[:, :seen]) * scale
                weights = np.exp(scores - scores.max(-1, keepdims=True))
                weights /= weights.sum(-1, keepdims=True)
                result[token] = np.einsum("hj,hjd->hd", weights, values[:, :seen])
        return result


def interleave(arguments):
    """The cache as one array of slots, laid out as the docs say. The filler is all ones."""
    k_codes, v_codes, *scales = (arguments[name].view(np.uint8) for name in CACHE)

    def filled(parts, multiple):
        joined = np.concatenate(parts, -1)
        widths = [(0, 0)] * 3 + [(0, -joined.shape[-1] % multiple)]
        return np.pad(joined, widths, constant_values=255)

    is_v_of_4_bits = len(arguments.get("v_codebook", arguments["codebook"])) == 16
    return filled([filled([k_codes], 16 if is_v_of_4_bits else 1), v_codes, *scales], 4)


def calling_module(arguments, scale=None, interleaved=False):
    """A module of static shapes that calls the external function; and its inputs, in order."""
    given = {name: arguments[name] for name in ARGUMENTS if name in arguments}
    attributes = [] if scale is None else [f"scale = {scale:e} : f32"]
    if interleaved:
        attributes += [f"{side}_blocks = {given[f'{side}_scales'].shape[-1]}" for side in "kv"]
        cache = "cache", interleave(arguments)
        given = dict(cache if name in CACHE else (name, each) for name, each in given.items())
    inputs, names = list(given.values()), [f"%{name}" for name in given]
    types = [f"tensor<{type_of(array)}>" for array in inputs]
    signature, attributes = f"({', '.join(types)}) -> {types[0]}", f"{{{', '.join(attributes)}}}"
    text = f"""
func.func private @amdaie_flow.paged_prefill{signature}
func.func @main({", ".join(map("{}: {}".format, names, types))}) -> {types[0]} {{
  %o = func.call @amdaie_flow.paged_prefill({", ".join(names)}) {attributes} : {signature}
  return %o : {types[0]}
}}"""
    return text, inputs
