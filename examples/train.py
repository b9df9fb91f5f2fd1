"""Trains a small network on a fifth of scikit-learn's digits each epoch."""

import torch
import torch.nn.functional as F
from sklearn.datasets import load_digits
from torch.utils.data import DataLoader, TensorDataset

from rbfcs.training import CoresetSampler, Indexed, score_dataset

EPOCHS, BATCH = 60, 32

torch.manual_seed(0)
images, digits = load_digits(return_X_y=True)
images, digits = torch.tensor(images / 16).float(), torch.tensor(digits)
held_out = torch.arange(len(digits)) % 5 == 0
dataset = TensorDataset(images[~held_out], digits[~held_out])

scores = score_dataset(dataset)  # save them with torch.save: they serve every network
sampler = CoresetSampler(scores, fraction=0.2, warm_start=1)
loader = DataLoader(Indexed(dataset), batch_size=BATCH, sampler=sampler)

model = torch.nn.Sequential(torch.nn.Linear(64, 128), torch.nn.ReLU(), torch.nn.Linear(128, 10))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, sampler.total_steps(EPOCHS, BATCH))

for epoch in range(EPOCHS):
    sampler.set_epoch(epoch)
    for (inputs, labels), index in loader:
        loss = sampler.loss(F.cross_entropy(model(inputs), labels, reduction="none"), index)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()

accuracy = (model(images[held_out]).argmax(1) == digits[held_out]).float().mean()
print(f"Trained on {len(sampler)} of {len(dataset)} images an epoch: {accuracy:.1%} right.")
