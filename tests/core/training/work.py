"""What the workers of test_replicas.py are asked to do, and one process for comparison."""

from contextlib import suppress
from unittest import mock

import numpy as np
import torch.distributed as dist

from recsys_core.models import embeddings
from recsys_core.training import checkpoints
from recsys_core.training.replicas import Replicas
from recsys_core.training.team import Team
from recsys_core.training.train import take_part
from recsys_core.training.trainer import Trainer


def team():
    return Replicas() if dist.is_initialized() else Team()


def arrays(module):
    return {name: tensor.numpy().copy() for name, tensor in module.state_dict().items()}


def steps(dataset, recipe, sparse_from, batches):
    """The losses, the network's state and the optimizer's, after some steps."""
    with mock.patch.object(embeddings, "SPARSE_FROM", sparse_from):
        trainer = Trainer(dataset, recipe.models[0], recipe.training, team())
    losses = [trainer.step(batch, np.random.default_rng(0)).item() for batch in batches]
    return losses, arrays(trainer.network), arrays(trainer.optimizer)


def training(assignment, stop_in_epoch=None):
    """The fit, the epochs that this worker went through, and how many files it saved."""
    epochs = set()

    def observe(progress):
        if progress.epoch == stop_in_epoch:
            raise InterruptedError
        epochs.add(progress.epoch)

    with mock.patch.object(checkpoints, "save_file", wraps=checkpoints.save_file) as save:
        fit = None
        with suppress(InterruptedError):
            fit = take_part(assignment, observe, team())
    return fit, epochs, save.call_count
