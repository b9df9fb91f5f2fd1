"""Real training loops, each run as one rank: python loops.py FRAMEWORK FOLDER.

Each trains straight through while it saves checkpoints, and then again from each of them. What
every step was given is written to FOLDER/RANK.json.
"""

import json
import os
import pathlib
import sys
import warnings

import numpy as np
import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch.utils.data import DataLoader, TensorDataset

from rbfcs.training import CoresetSampler, Indexed

ITEMS, BATCH, EPOCHS = 96, 4, 4  # on two ranks, 12 steps in a warm epoch and 3 in a later one


class Recording(CoresetSampler):
    def __init__(self, **options):
        super().__init__(1 + np.arange(ITEMS) % 5, 0.25, **options)
        self.steps, self.notes = [], {}

    def loss(self, per_item, index, **options):
        mean = super().loss(per_item, index, **options)
        self.steps.append([index.tolist(), round(mean.item(), 5)])
        return mean

    def record(self):
        return {"steps": self.steps, **self.notes}


def make_loader(sampler, workers):
    torch.manual_seed(0)
    data = Indexed(TensorDataset(torch.randn(ITEMS, 5), torch.arange(ITEMS) % 3))
    return DataLoader(data, BATCH, sampler=sampler, num_workers=workers)


def batch_loss(sampler, model, batch):
    (inputs, labels), index = batch
    return sampler.loss(F.cross_entropy(model(inputs), labels, reduction="none"), index)


def plain(folder):
    def run(resume=None, **options):
        sampler = Recording(warm_start=1, **options)
        loader = make_loader(sampler, 1)
        if not dist.is_initialized():
            dist.init_process_group("gloo")
        model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(5, 3))
        optimizer = torch.optim.SGD(model.parameters(), 0.5)
        if resume:
            for part, state in zip((model, sampler), torch.load(folder / resume), strict=True):
                part.load_state_dict(state)
        for epoch in range(sampler.epoch, EPOCHS):
            sampler.set_epoch(epoch)
            len(loader)
            for batch in loader:
                optimizer.zero_grad()
                batch_loss(sampler, model, batch).backward()
                optimizer.step()
                if dist.get_rank() == 0 and not resume and not options:
                    states = model.state_dict(), sampler.state_dict()
                    torch.save(states, folder / str(len(sampler.steps)))
        sampler.notes["planned"] = sampler.total_steps(EPOCHS, BATCH)
        sampler.notes["priority"] = sampler.state_dict()["priority"].tolist()
        dist.barrier()
        return sampler.record()

    runs = {0: run(), **{step: run(str(step)) for step in (5, 15, 16)}}
    try:
        run(seed=dist.get_rank())
    except RuntimeError as error:
        runs[0]["refusal"] = str(error)
    return runs


def accelerate(folder):
    from accelerate import Accelerator

    def run(resume=None):
        accelerator, sampler = Accelerator(cpu=True), Recording(warm_start=1, shard=False)
        loader, model = make_loader(sampler, 1), torch.nn.Linear(5, 3)
        optimizer = torch.optim.SGD(model.parameters(), 0.5)
        model, optimizer, loader = accelerator.prepare(model, optimizer, loader)
        accelerator.register_for_checkpointing(sampler)
        if resume:
            accelerator.load_state(folder / resume)
        for _ in range(sampler.epoch, EPOCHS):  # Accelerate names the epochs, from 0 every time
            for batch in loader:
                optimizer.zero_grad()
                accelerator.backward(batch_loss(sampler, model, batch))
                optimizer.step()
                if not resume:
                    accelerator.save_state(folder / str(len(sampler.steps)))
        sampler.notes["planned"] = sampler.total_steps(EPOCHS, BATCH)
        accelerator.wait_for_everyone()
        return sampler.record()

    runs = {0: run(), **{step: run(str(step)) for step in (5, 12, 16)}}
    try:
        next(iter(Accelerator(cpu=True).prepare(make_loader(Recording(), 0))))
    except ValueError as error:
        runs[0]["refusal"] = str(error)
    return runs


def lightning(folder):
    import lightning as L
    from lightning.pytorch.callbacks import ModelCheckpoint

    from rbfcs.training.lightning import CoresetCallback

    class Module(L.LightningModule):
        def __init__(self, sampler):
            super().__init__()
            self.layer, self.sampler = torch.nn.Linear(5, 3), sampler

        def training_step(self, batch):
            return batch_loss(self.sampler, self.layer, batch)

        def validation_step(self, batch):
            self.sampler.notes.setdefault("validated", []).append(self.global_step)

        def configure_optimizers(self):
            self.sampler.notes["planned"] = self.trainer.estimated_stepping_batches
            return torch.optim.SGD(self.parameters(), 0.5)

    def run(resume=None, workers=1, planned=True):
        sampler = Recording(warm_start=1)
        loader, callbacks = make_loader(sampler, workers), [CoresetCallback(sampler)]
        if not resume:
            callbacks += [
                ModelCheckpoint(folder, "{step}", save_top_k=-1, every_n_train_steps=1),
                ModelCheckpoint(folder, "{epoch}", save_top_k=-1, every_n_epochs=1),
            ]
        trainer = L.Trainer(
            accelerator="cpu",
            devices=2,
            strategy="ddp",
            max_steps=sampler.total_steps(EPOCHS, BATCH, ranks=2) if planned else -1,
            callbacks=callbacks,
            enable_checkpointing=not resume,
            **dict.fromkeys(["logger", "enable_progress_bar", "enable_model_summary"], False),
            num_sanity_val_steps=0,
        )
        checks = DataLoader(range(2))
        trainer.fit(Module(sampler), loader, checks, ckpt_path=resume and folder / f"{resume}.ckpt")
        return sampler.record()

    runs = {0: run(), 5: run("step=5"), 12: run("step=12"), 15: run("epoch=1")}
    runs |= {16: run("step=16"), 17: run("step=17", 0), 18: run("epoch=2", 0)}
    try:
        run(planned=False)
    except ValueError as error:
        runs[0]["refusal"] = str(error)
    return runs


def trainer(folder):
    import transformers

    from rbfcs.training.transformers import CoresetTrainer

    def run(resume=None, **options):
        torch.manual_seed(0)
        sampler, texts = Recording(**options), torch.randint(20, (ITEMS, 8))
        items = [
            {
                "input_ids": text,
                "labels": text.masked_fill(torch.arange(8) > 2 + i % 6, -100),
                "x": "",
            }
            for i, text in enumerate(texts)
        ]
        sizes = {"vocab_size": 20, "n_embd": 8, "n_layer": 1, "n_head": 1}
        config = transformers.GPT2Config(**sizes, resid_pdrop=0, embd_pdrop=0, attn_pdrop=0)
        arguments = transformers.TrainingArguments(
            folder / str(resume),
            use_cpu=True,
            ddp_backend="gloo",
            num_train_epochs=EPOCHS,
            per_device_train_batch_size=BATCH,
            learning_rate=0.01,
            save_steps=1,
            disable_tqdm=True,
            dataloader_num_workers=1,
        )
        model = transformers.GPT2LMHeadModel(config)
        own = CoresetTrainer(model, arguments, train_dataset=items, sampler=sampler)
        own.train(resume and str(folder / "None" / f"checkpoint-{resume}"))
        sampler.notes["planned"] = own.state.max_steps
        dist.barrier()
        return sampler.record()

    runs = {0: run(), **{step: run(step) for step in (3, 7)}}
    try:
        run(warm_start=1)
    except ValueError as error:
        runs[0]["refusal"] = str(error)
    return runs


if __name__ == "__main__":
    warnings.filterwarnings("error", "CoresetSampler")
    folder = pathlib.Path(sys.argv[2])
    runs = globals()[sys.argv[1]](folder)
    (folder / f"{os.environ['RANK']}.json").write_text(json.dumps(runs))
    dist.destroy_process_group()
