"""Attention's query, key and value weights, cut into one matrix for each head."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from torch import Tensor

from invenc.inspection.sources import TURNED, Found, Skipped, Source

FUSED = re.compile(r"(^|\.)(in_proj_weight|(c_attn|in_proj|(to_|w|attn_)?qkv(_proj)?)\.weight)$", re.IGNORECASE)
"""All the queries' rows, then the keys', then the values'."""
INTERLEAVED = re.compile(r"(^|\.)query_key_value\.weight$")
"""One head's query, key and value rows, then the next head's, as in GPT-NeoX and BLOOM."""
SINGLE = re.compile(r"(^|\.)(to_|w)?(?P<part>query|key|value|[qkv])(_proj|_lin)?[._]weight$")


def _head(source: Source, label: str, start: int, rows: int, inputs: int) -> Source:
    def read() -> Tensor:
        return source.read()[start : start + rows]

    return replace(source, name=f"{source.name}[{label}]", shape=(rows, inputs), read=read, kind="head")


def _split(source: Source, heads: int, query_rows: int | None) -> Iterator[Found]:
    outputs, inputs = source.shape[:: -1 if TURNED in source.notes else 1]
    single = SINGLE.search(source.name)
    parts = single["part"][0] if single else "qkv"
    # Keys and values may be shared among the queries, and then have fewer heads of the same size.
    total = (query_rows or inputs) if single and parts != "q" else outputs // len(parts)
    rows, uneven = divmod(total, heads)
    if uneven or not rows or outputs % (len(parts) * rows):
        yield Skipped(f"{source.name}[heads]", f"Its {outputs} rows do not divide among {heads} heads.")
        return
    count = outputs // (len(parts) * rows)
    for place, part in enumerate(parts):
        for head in range(count):
            block = 3 * head + place if INTERLEAVED.search(source.name) else place * count + head
            yield _head(source, f"{part}{head}", block * rows, rows, inputs)


def with_heads(found: Iterable[Found], heads: int) -> list[Found]:
    """Follow each attention weight with its heads, which are named as in "attn.qkv.weight[k3]"."""
    given, result = list(found), list[Found]()
    matrices = {each.name: each for each in given if isinstance(each, Source) and len(each.shape) == 2}
    singles = {name: match for name in matrices if (match := SINGLE.search(name))}
    queries = {name[: match.start()]: name for name, match in singles.items() if match["part"][0] == "q"}
    for each in given:
        result.append(each)
        if each.name in singles or (
            each.name in matrices and (FUSED.search(each.name) or INTERLEAVED.search(each.name))
        ):
            query = queries.get(each.name[: singles[each.name].start()]) if each.name in singles else None
            result += _split(matrices[each.name], heads, matrices[query].shape[0] if query else None)
    if not any(isinstance(each, Source) and each.kind == "head" for each in result):
        raise ValueError(
            f"No attention weight can be split among {heads} heads. Their rows must divide evenly, and they are known "
            "by names such as in_proj_weight, qkv, c_attn, q_proj and query."
        )
    return result
