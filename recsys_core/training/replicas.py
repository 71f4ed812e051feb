"""Data-parallel training over torch.distributed: each worker has the whole network.

All workers walk through the same batches, and each takes a share of every one. So they make the
same number of steps however the dataset's parts fall, and a step is that of one machine.

DistributedDataParallel would send whole tables at each step, and wait for a worker whose share is
empty. Here layers go through one all-reduce, and the tables' touched rows through one all-gather.
"""

from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn import functional as F

from recsys_core.models.embeddings import Table
from recsys_core.models.layers import Dice
from recsys_core.models.network import Network
from recsys_core.training.optimizer import tables_and_layers
from recsys_core.training.team import Team

T = TypeVar("T")


class Replicas(Team):
    """The default process group. Every worker must make the same calls in the same order."""

    def __init__(self) -> None:
        self.rank, self.size = dist.get_rank(), dist.get_world_size()

    def device(self, setting: str) -> torch.device:
        """Whoever made the group has chosen it."""
        return torch.device("cuda" if dist.get_backend() == "nccl" else "cpu")

    def enlist(self, network: Network) -> None:
        self.tables, self.layers = tables_and_layers(network)
        self.tallies = [_Tally(module) for module in network.modules() if isinstance(module, Dice)]

    @torch.no_grad()
    def pool(self, loss: Tensor) -> Tensor:
        weights = [*self.layers, *(table.weight for table in self.tables)]
        used = loss.new_tensor([weight.grad is not None for weight in weights])
        rows = [_touched_rows(table) for table in self.tables]
        counts = loss.new_zeros(self.size, len(rows))
        counts[self.rank] = loss.new_tensor([len(some) for some in rows])
        gradients = [torch.zeros_like(w) if w.grad is None else w.grad for w in self.layers]
        _add_up([loss, used, counts, *gradients, *(tally.sums for tally in self.tallies)])

        for weight, gradient in zip(self.layers, gradients, strict=True):
            weight.grad = gradient
        for table, shares in zip(self.tables, _exchange(rows, counts.long().cpu()), strict=True):
            _set_gradient(table, shares)
        for weight, users in zip(weights, used.tolist(), strict=True):
            if not users:  # Adam would move it on by its momentum, as it does not on one machine
                weight.grad = None
        for tally in self.tallies:
            tally.settle()
        return loss

    def follow(self, module: nn.Module) -> None:
        for tensor in module.state_dict().values():
            dist.broadcast(tensor, 0)

    def gathered(self, value: T) -> list[T]:
        values: list[Any] = [None] * self.size
        dist.all_gather_object(values, value)
        return values


class _Tally:
    """Moves a Dice's running mean and variance by those of the whole batch, not of one share."""

    def __init__(self, dice: Dice) -> None:
        self.dice, self.momentum = dice, dice.momentum
        self.sums = dice.mean.new_zeros(3, len(dice.mean))
        dice.momentum = 0
        dice.register_forward_pre_hook(self._note)

    def _note(self, dice: nn.Module, arguments: tuple[Tensor, int]) -> None:
        x, real = arguments
        offsets = x[:real].detach() - self.dice.mean  # small, so their squares keep their digits
        self.sums[0] += real
        self.sums[1:] += torch.stack([offsets.sum(dim=0), offsets.square().sum(dim=0)])

    def settle(self) -> None:
        if (rows := self.sums[0, 0]) > 1:
            shift, square = self.sums[1:] / rows
            self.dice.mean.add_(shift * self.momentum)
            self.dice.var.lerp_((square - shift.square()).clamp(min=0), self.momentum)
        self.sums.zero_()


def _add_up(tensors: list[Tensor]) -> None:
    """In place, over all workers, in one message."""
    flat = torch.cat([tensor.flatten() for tensor in tensors])
    dist.all_reduce(flat)
    for tensor, total in zip(tensors, flat.split([t.numel() for t in tensors]), strict=True):
        tensor.copy_(total.view_as(tensor))


def _touched_rows(table: Table) -> Tensor:
    """[rows, 1 + size] int32: each row's code, once, and the bits of its gradient."""
    gradient = table.weight.grad
    if gradient is None:
        return table.weight.new_zeros(0, 1 + table.size, dtype=torch.int32)
    if table.sparse:
        gradient = gradient.coalesce()
        codes, values = gradient.indices()[0], gradient.values()
    else:
        codes = table.touched.nonzero()[:, 0]
        values = gradient.index_select(0, codes)
    return torch.cat([codes.int()[:, None], values.view(torch.int32)], dim=1)


def _exchange(rows: list[Tensor], counts: Tensor) -> list[tuple[Tensor, ...]]:
    """For each table, every worker's rows. `counts` [workers, tables] says how many they have."""
    widths = [some.shape[1] for some in rows]
    sizes = (counts * torch.tensor(widths)).tolist()
    own = torch.cat([some.flatten() for some in rows])
    own = F.pad(own, (0, max(map(sum, sizes)) - len(own)))
    messages = [torch.empty_like(own) for _ in sizes]
    dist.all_gather(messages, own)
    by_worker = [
        [some.view(-1, w) for some, w in zip(message[: sum(size)].split(size), widths, strict=True)]
        for message, size in zip(messages, sizes, strict=True)
    ]
    return list(zip(*by_worker, strict=True))


def _set_gradient(table: Table, shares: tuple[Tensor, ...]) -> None:
    codes, places = torch.cat([rows[:, 0] for rows in shares]).long().unique(return_inverse=True)
    sums = table.weight.new_zeros(len(codes), table.size)
    # One worker at a time: a GPU adds repeated places in any order, and replicas would drift apart.
    for rows, some in zip(shares, places.split([len(rows) for rows in shares]), strict=True):
        sums.index_add_(0, some, rows[:, 1:].view(torch.float32))
    if table.sparse:
        table.weight.grad = torch.sparse_coo_tensor(
            codes[None], sums, table.weight.shape, check_invariants=False
        )
    else:
        table.weight.grad = torch.zeros_like(table.weight).index_copy_(0, codes, sums)
        table.touched.zero_().index_fill_(0, codes, 1)
