"""The sampler inside real training loops: on two gloo ranks, and across a resume."""

import json

import numpy as np
import pytest
import torch
import transformers

from conftest import torchrun
from rbfcs.training import CoresetSampler
from rbfcs.training.transformers import CoresetTrainer

REFUSALS = {
    "plain": "the ranks chose different subsets",
    "accelerate": "Pass shard=False",
    "lightning": "max_steps=sampler.total_steps",
    "trainer": "warm_start must be 0",
}


@pytest.mark.parametrize("framework", REFUSALS)
def test_two_ranks_and_resumes(framework, tmp_path):
    torchrun(2, "tests/loops.py", framework, tmp_path)
    ranks = [json.loads((tmp_path / f"{rank}.json").read_text()) for rank in (0, 1)]

    lengths = [3, 3, 3, 3] if framework == "trainer" else [12, 3, 3, 3]
    both = np.concatenate([[index for index, _ in runs["0"]["steps"]] for runs in ranks], axis=1)
    epochs = [set(epoch.flat) for epoch in np.split(both, np.cumsum(lengths)[:-1])]
    assert [len(epoch) for epoch in epochs] == [8 * steps for steps in lengths]
    assert epochs[1] != epochs[2] != epochs[3]
    for runs in ranks:
        straight = runs["0"]
        assert straight["planned"] == len(straight["steps"]) == sum(lengths)
        assert REFUSALS[framework] in straight["refusal"]
        for done, run in runs.items():
            assert run["steps"] == straight["steps"][int(done) :], done
    if framework == "plain":
        assert ranks[0]["0"]["priority"] == ranks[1]["0"]["priority"]
        assert max(ranks[0]["0"]["priority"]) < 1  # each item's loss has reached each rank
    if framework == "lightning":
        assert ranks[0]["0"]["validated"] == np.cumsum(lengths).tolist()


BERT = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
BERT |= {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
T5 = {"d_model": 8, "d_ff": 8, "num_layers": 1, "dropout_rate": 0, "decoder_start_token_id": 0}
EXPERTS = BERT | {
    "num_key_value_heads": 1,
    "output_router_logits": True,
    "router_aux_loss_coef": 1.0,
}
TOKENS = [3, 1, -100, 2, 5]


@pytest.mark.parametrize(
    ("name", "settings", "labels"),
    [
        ("BertForSequenceClassification", BERT | {"num_labels": 3}, 2),
        ("BertForSequenceClassification", BERT | {"num_labels": 1}, 0.7),
        ("BertForSequenceClassification", BERT | {"num_labels": 2}, [0.0, 1.0]),
        ("BertForMaskedLM", BERT, TOKENS),
        ("T5ForConditionalGeneration", T5, TOKENS),
        ("MixtralForCausalLM", EXPERTS, TOKENS),
    ],
)
def test_trainer_has_the_models_own_loss(name, settings, labels, tmp_path):
    kind = getattr(transformers, name)
    model = kind(kind.config_class(vocab_size=20, **settings)).train()
    items = [{"input_ids": row, "labels": labels} for row in torch.randint(20, (8, 5)).tolist()]
    arguments = transformers.TrainingArguments(tmp_path, use_cpu=True)
    sampler = CoresetSampler(np.ones(8), 1)
    trainer = CoresetTrainer(model, arguments, train_dataset=items, sampler=sampler)
    batch = next(iter(trainer.get_train_dataloader()))
    loss = trainer.compute_loss(model, batch)
    del batch["index"]
    torch.testing.assert_close(loss, model(**batch).loss)
    assert np.isfinite(trainer.evaluate(items)["eval_loss"])
