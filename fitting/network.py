"""Fit and save the weights that `ctxlab.layers.recall.network` reads."""

import json

import torch


class Network(torch.nn.Module):
    """The output never falls as one of the first `rising` features grows, which keeps it sane on strange input."""

    def __init__(self, features, hidden, rising=0):
        super().__init__()
        torch.manual_seed(0)
        self.linear, self.hidden = torch.nn.Linear(features, 1), torch.nn.Linear(features, hidden)
        self.output = torch.nn.Linear(hidden, 1, bias=False)
        self.rising, self.signs = rising, torch.tensor([1.0, -1.0]).repeat(hidden)[:hidden]
        self.keep_signs()

    @torch.no_grad()
    def keep_signs(self):
        self.output.weight.copy_(self.output.weight.abs() * self.signs)
        self.linear.weight[:, : self.rising].clamp_(min=0)
        rising = self.hidden.weight[:, : self.rising]
        rising.mul_(rising * self.signs[:, None] > 0)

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
            self.keep_signs()
            schedule.step()
        return self

    def save(self, path, names):
        def rounded(*tensors):
            return torch.cat(tensors).detach().double().round(decimals=3)

        rows = rounded(self.linear.weight, self.hidden.weight).T.tolist()
        features = ",\n".join(f"  {json.dumps(name)}: {row}" for name, row in zip(names, rows, strict=True))
        biases, outputs = rounded(self.linear.bias, self.hidden.bias).tolist(), rounded(self.output.weight[0]).tolist()
        path.write_text(f'{{"biases": {biases},\n"outputs": {outputs},\n"features": {{\n{features}\n}}}}\n', "utf-8")
