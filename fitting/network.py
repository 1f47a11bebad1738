"""Fit and save the weights that `ctxlab.layers.recall.network` reads."""

import json

import torch


class Network(torch.nn.Module):
    def __init__(self, features, hidden):
        super().__init__()
        torch.manual_seed(0)
        self.linear, self.hidden = torch.nn.Linear(features, 1), torch.nn.Linear(features, hidden)
        self.output = torch.nn.Linear(hidden, 1, bias=False)

    def forward(self, rows):
        return (self.linear(rows) + self.output(self.hidden(rows).relu()))[..., 0]

    def fit(self, loss, steps, decay):
        """`loss` draws a batch and scores this network on it."""
        optimizer = torch.optim.Adam(self.parameters(), lr=0.05)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
        for _ in range(steps):
            optimizer.zero_grad()
            penalty = sum(layer.weight.square().sum() for layer in (self.linear, self.hidden, self.output))
            (loss(self) + decay * penalty).backward()
            optimizer.step()
            schedule.step()
        return self

    def save(self, path, names):
        def rounded(*tensors):
            return torch.cat(tensors).detach().double().round(decimals=3)

        rows = rounded(self.linear.weight, self.hidden.weight).T.tolist()
        features = ",\n".join(f"  {json.dumps(name)}: {row}" for name, row in zip(names, rows, strict=True))
        biases, outputs = rounded(self.linear.bias, self.hidden.bias).tolist(), rounded(self.output.weight[0]).tolist()
        path.write_text(f'{{"biases": {biases},\n"outputs": {outputs},\n"features": {{\n{features}\n}}}}\n', "utf-8")
