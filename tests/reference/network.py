"""DIN and DIEN from the papers' equations: one example and one event at a time, in float64.

An example is a dict of its codes and numbers by slot, with `signals` for the tower and, in
`histories`, a list of events for each sequence. An event is such a dict too, with the `signals`
of that pair. Weights go by their names in the network's state.
"""

import math
from dataclasses import dataclass

import torch


def vector(values):
    return torch.tensor(values, dtype=torch.float64)


def sigmoid(x):
    return 1 / (1 + torch.exp(-x))


def cross_entropy(logit, label):
    return -torch.log(sigmoid(logit) if label else 1 - sigmoid(logit))


@dataclass
class Reference:
    weights: dict
    fields: tuple
    options: object
    training: bool

    def logits(self, examples):
        queries = [self.embed("items", example) for example in examples]
        sequences = range(len(examples[0]["histories"]))
        interests = [
            self.interests(f"behaviours.{s}", queries, [e["histories"][s] for e in examples])
            for s in sequences
        ]
        inputs = []
        for example, q, *own in zip(examples, queries, *interests, strict=True):
            products = [interest * q for interest in own if self.options.product]
            others = [self.field("others", f, example) for f in self.fields if not f.of_item]
            inputs.append(torch.cat([q, *own, *products, *others, vector(example["signals"])]))
        layers = self.options.tower
        return self.perceptron("first", "tower", layers, self.options.activation, inputs)

    def auxiliary_loss(self, sequence, runs, sampled):
        """`runs` are the segments' events, and `sampled` holds another event for each of those."""
        name, losses = f"behaviours.{sequence}", []
        for events, others in zip(runs, sampled, strict=True):
            states = self.gru(f"{name}.interest.extractor", [self.key(name, e) for e in events])
            for t, event in enumerate(events):
                e = self.past_item(name, event)
                if self.options.auxiliary == "next" and t > 0:
                    wrong = states[t - 1] @ self.past_item(name, others[t])
                    losses.append(cross_entropy(states[t - 1] @ e, 1) + cross_entropy(wrong, 0))
                elif self.options.auxiliary == "label" and not self.reads_labels(name):
                    losses.append(cross_entropy(states[t] @ e, event["label"]))
                elif self.options.auxiliary == "label" and t > 0:
                    losses.append(cross_entropy(states[t - 1] @ e, event["label"]))
        return self.options.alpha * sum(losses) / len(losses) if losses else 0

    def contrastive_loss(self, sequence, examples):
        """Each positive's faded history must pick its own item out of all the positives' items."""
        positives = [e for e in examples if e["label"] and e["histories"][sequence]]
        queries, losses = [self.embed("items", example) for example in positives], []
        for example, q in zip(positives, queries, strict=True):
            newest_first = example["histories"][sequence][::-1]
            items = [self.past_item(f"behaviours.{sequence}", event) for event in newest_first]
            fades = [math.exp(-back / 5) for back in range(len(items))]
            taste = 2 * sum(f * e for f, e in zip(fades, items, strict=True)) / sum(fades) ** 0.5
            losses.append(torch.log(sum((taste @ other).exp() for other in queries)) - taste @ q)
        return self.options.contrastive * sum(losses) / len(losses) if losses else 0

    def field(self, name, field, values):
        value = values[field.slot]
        if not field.codes:
            return vector(value)
        table = self.weights[f"{name}.tables.{field.slot}.weight"]
        rows = [table[code] for code in (value if isinstance(value, list) else [value]) if code]
        if (cap := self.options.max_norm) and field.of_item:
            rows = [row * cap / row.norm() if row.norm() > cap else row for row in rows]
        return sum(rows) / len(rows) if rows else torch.zeros_like(table[0])

    def embed(self, name, values):
        return torch.cat([self.field(name, f, values) for f in self.fields if f.of_item])

    def past_item(self, name, event):
        separate = self.options.history_tables == "separate"
        return self.embed(f"{name}.items" if separate else "items", event)

    def reads_labels(self, name):
        return f"{name}.outcomes.gain" in self.weights

    def key(self, name, event):
        e = self.past_item(name, event)
        if not self.reads_labels(name):
            return e
        gain, shift, grade = (
            self.weights[f"{name}.outcomes.{n}"] for n in ("gain", "shift", "grade")
        )
        return gain[event["outcome"]] * e + shift[event["outcome"]] + event["value"] * grade

    def interests(self, name, queries, histories):
        keys = [[self.key(name, event) for event in history] for history in histories]
        if self.options.kind == "dien":
            keys = [self.gru(f"{name}.interest.extractor", own) for own in keys]
        if self.options.kind == "pooling":
            attention = [[1 / len(own) for _ in own] for own in keys]
        else:
            attention = self.attention(f"{name}.interest.attention.score", queries, keys, histories)
        return [
            self.interest(f"{name}.interest.evolution", own, a) if own else torch.zeros_like(q)
            for q, own, a in zip(queries, keys, attention, strict=True)
        ]

    def interest(self, name, keys, attention):
        cell = self.options.cell if self.options.kind == "dien" else None
        if cell == "aigru":
            return self.gru(name, [a * h for a, h in zip(attention, keys, strict=True)])[-1]
        if cell in ("augru", "agru"):
            return self.gru(name, keys, cell, attention)[-1]
        values = self.gru(name, keys) if cell == "gru" else keys
        return sum(a * value for a, value in zip(attention, values, strict=True))

    def attention(self, name, queries, keys, histories):
        options = self.options
        pairs = [
            (q, k, vector(event["signals"]))
            for q, own, history in zip(queries, keys, histories, strict=True)
            for k, event in zip(own, history, strict=True)
        ]
        if f"{name}.weight" in self.weights:
            of_signals = self.weights.get(f"{name}.of_signals", vector([]))
            scores = [k @ self.weights[f"{name}.weight"] @ q + of_signals @ s for q, k, s in pairs]
        else:
            inputs = [torch.cat([q, k, q - k, q * k, s]) for q, k, s in pairs]
            unit = options.attention_layers, options.attention_activation
            scores = self.perceptron(f"{name}.first", f"{name}.rest", *unit, inputs)
        scores = [[scores.pop(0) for _ in own] for own in keys]
        if options.softmax:
            return [[s.exp() / sum(other.exp() for other in own) for s in own] for own in scores]
        return scores

    def gru(self, name, inputs, cell="gru", attention=None):
        """Every state. The gates are stored as r and then u."""
        states, h = [], torch.zeros_like(self.weights[f"{name}.proposal.bias"])
        for t, x in enumerate(inputs):
            gates = sigmoid(self.linear(f"{name}.gates", x) + self.linear(f"{name}.state_gates", h))
            r, u = gates[: len(h)], gates[len(h) :]
            recalled = r * self.linear(f"{name}.state_proposal", h)
            c = torch.tanh(self.linear(f"{name}.proposal", x) + recalled)
            if cell == "gru":
                h = (1 - u) * h + u * c
            elif cell == "augru":
                h = (1 - attention[t] * u) * h + attention[t] * u * c
            else:
                h = (1 - attention[t]) * h + attention[t] * c
            states.append(h)
        return states

    def linear(self, name, x):
        return self.weights[f"{name}.weight"] @ x + self.weights.get(f"{name}.bias", 0)

    def perceptron(self, first, rest, sizes, kind, inputs):
        """Layer by layer, because in training Dice looks at the whole batch."""
        xs = [self.linear(first, x) for x in inputs]
        for layer, size in enumerate(sizes):
            assert all(len(x) == size for x in xs)
            xs = self.activate(f"{rest}.activations.{layer}", kind, xs)
            xs = [self.linear(f"{rest}.layers.{layer}", x) for x in xs]
        return [x[0] for x in xs]

    def activate(self, name, kind, xs):
        if kind == "sigmoid":
            return [sigmoid(s) for s in xs]
        if kind != "dice":
            slope = self.weights[f"{name}.slope"] if kind == "prelu" else 0
            return [torch.where(s > 0, s, slope * s) for s in xs]
        mean, var, alpha = (self.weights[f"{name}.{n}"] for n in ("mean", "var", "alpha"))
        if self.training and len(xs) > 1:
            mean = sum(xs) / len(xs)
            var = sum((s - mean) ** 2 for s in xs) / len(xs)
        ps = [sigmoid((s - mean) / torch.sqrt(var + 1e-8)) for s in xs]
        return [p * s + (1 - p) * alpha * s for p, s in zip(ps, xs, strict=True)]
