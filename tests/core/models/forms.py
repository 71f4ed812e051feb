"""Every form of the networks, and small batches with short, long and empty histories for them."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import torch

from recsys_core.batching import Batcher
from recsys_core.models.network import Network
from recsys_core.recipe.modelling import Model
from tests.core.data import logs
from tests.reference.network import Reference, cross_entropy

MAX_LENGTH = 5
ITEMS_ALONE = 100
"""As `SPARSE_FROM`, this makes the table of items sparse and no other."""
SMALL = {"embedding_size": 4, "feature_size": 2, "attention_layers": [6], "tower": [7, 5]}
DIN, DIEN, PLAIN = {"kind": "din"}, {"kind": "dien"}, {"signals": []}
RAW = PLAIN | {"softmax": False, "product": False}
SEPARATE = {"history_tables": "separate"}


def both(activation):
    return {"attention_activation": activation, "activation": activation}


FORMS = {
    "pooling": {"kind": "pooling"},
    "plain pooling": {"kind": "pooling", "product": False} | PLAIN,
    "din": DIN,
    "din paper, prelu": DIN | RAW | both("prelu") | {"attention_layers": [36]},
    "din paper, dice": DIN | RAW | both("dice"),
    "din authors": DIN | PLAIN | {"attention_layers": [8, 4], "attention_activation": "sigmoid"},
    "din taught": DIN | RAW | both("dice") | SEPARATE | {"attention_layers": [8, 6, 3]},
    "din, sizes": DIN | both("relu") | {"embedding_sizes": {"item": 3, "tags": 5, "city": 1}},
    "din, bilinear": DIN | {"attention": "bilinear", "activation": "sigmoid", "max_norm": 0.7},
    "dien": DIEN,
    "dien paper": DIEN | PLAIN | both("dice") | {"attention": "bilinear", "auxiliary": "next"},
    "dien authors": DIEN | PLAIN | both("prelu") | {"attention": "mlp", "alpha": 0.3},
    "dien taught": DIEN | PLAIN | {"auxiliary": "label", "max_norm": 1, "alpha": 2},
    "dien, labels in and out": DIEN | {"auxiliary": "label", "signals": ["labels"]},
    "agru": DIEN | SEPARATE | {"cell": "agru", "auxiliary": "none"},
    "aigru": DIEN | {"cell": "aigru", "attention": "mlp", "attention_activation": "dice"},
    "aigru, raw": DIEN | RAW | SEPARATE | {"cell": "aigru"},
    "gru": DIEN | {"cell": "gru", "signals": ["recency"]},
}

DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]


def rich_dataset(folder, roles=logs.LABELLED, by="time"):
    """Every kind of feature, and two behaviour sequences."""
    history = {"max_length": MAX_LENGTH, "sequences": logs.SEQUENCES}
    sections = {"features": logs.FEATURES, "history": history, "split": {"by": by}}
    return logs.dataset_of(folder, logs.random_log(), roles | logs.TABLES, **sections)


def some_segments(dataset, seed):
    """A few at random, among them one with a row of each of the lengths 0, 1 and the maximum."""
    (segments,) = dataset.training(seed, 0)
    lengths = runs(segments.rows.values["length"], segments.rows.offsets)
    edges = [
        next(at for at, own in enumerate(lengths) if length in own[:, sequence])
        for sequence, length in [(0, 0), (0, 1), (0, MAX_LENGTH), (1, 3)]
    ]
    return segments.take(np.unique([0, *edges]))


def random_network(dataset, form, seed=0, device="cpu"):
    """In float64, with no weight left at a value such as 0 or 1 that could hide a term."""
    options = Model(**SMALL | {"id_dropout": 0} | form)
    batcher = Batcher(dataset.encoder, options.signals, torch.device(device))
    torch.manual_seed(seed)
    network = Network(batcher.inputs(), options).double()
    for name, values in network.state_dict().items():
        if name.endswith(".var"):
            values.uniform_(0.5, 2)
        elif name != "calibration":
            values.normal_(std=0.5 if "tables" in name else values.shape[-1] ** -0.5)
    return network.to(device), batcher


def in_float64(batch):
    def widened(tensors):
        return {name: t.double() if t.is_floating_point() else t for name, t in tensors.items()}

    histories = (
        replace(h, events=widened(h.events), pair_signals=h.pair_signals.double())
        for h in batch.histories
    )
    return replace(batch, rows=widened(batch.rows), histories=tuple(histories))


def records(arrays):
    return [
        {name: column[at].tolist() for name, column in arrays.items()}
        for at in range(len(arrays["item"]))
    ]


def runs(values, offsets):
    return [values[start:stop] for start, stop in pairwise(offsets)]


def examples(segments):
    """Each row as a dict, with its own copy of its `histories`."""
    found = []
    sequences = [runs(records(history.values), history.offsets) for history in segments.histories]
    by_segment = runs(records(segments.rows.values), segments.rows.offsets)
    for rows, *events in zip(by_segment, *sequences, strict=True):
        for row in rows:
            seen = zip(events, row.get("skip", [0] * len(events)), row["length"], strict=True)
            found.append(row | {"histories": [[*map(dict, run[s : s + n])] for run, s, n in seen]})
    return found


def with_signals(rows, batch):
    """Hand each example and each of its events the signals that the batch holds for it."""
    for sequence, history in enumerate(batch.histories):
        events = [event for row in rows for event in row["histories"][sequence]]
        for event, signals in zip(events, history.pair_signals.T.tolist(), strict=True):
            event["signals"] = signals
    for row, signals in zip(rows, batch.rows["signals"].tolist(), strict=True):
        row["signals"] = signals
    return rows


def reference_of(model, batcher):
    state = model.state_dict()
    weights = {name: w.cpu().double().clone().requires_grad_() for name, w in state.items()}
    return Reference(weights, batcher.fields, model.options, model.training)


def reference_loss(reference, segments, batch, weight=lambda row: 1):
    """The logits, and their weighted cross-entropy plus any auxiliary loss."""
    rows = with_signals(examples(segments), batch)
    logits = reference.logits(rows)
    losses = [weight(r) * cross_entropy(x, r["label"]) for x, r in zip(logits, rows, strict=True)]
    loss = sum(losses) / sum(map(weight, rows))
    for sequence, history in enumerate(segments.histories):
        if reference.options.kind == "dien":
            events = records(history.values)
            sampled = [events[at] for at in batch.histories[sequence].contrast.tolist()]
            by_segment = (runs(some, history.offsets) for some in (events, sampled))
            loss = loss + reference.auxiliary_loss(sequence, *by_segment)
    return torch.stack(logits), loss
