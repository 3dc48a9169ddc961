"""What one would write without haludet: the alternatives that the speed table measures against."""

import torch
from torch import nn

from haludet.reading import statistics


@torch.inference_mode()
def plain_batches(model, reader, records, size):
    """The same values as a reading, from unsorted padded batches. A size of 1 is the one-row loop."""
    tokenizer, depth = reader.frozen.tokenizer, reader.frozen.depth
    tokenizer.padding_side = "right"
    results = []
    for start in range(0, len(records), size):
        batch = records[start : start + size]
        prompts = [f"Question: {record.question.strip()}\nAnswer:" for record in batch]
        texts = [f"{prompt} {record.answer}" for prompt, record in zip(prompts, batch, strict=True)]
        inputs = tokenizer(
            texts, padding=True, return_tensors="pt", return_token_type_ids=False
        ).to(model.device)
        output = model(**inputs, output_hidden_states=True, use_cache=False)
        hidden = torch.stack(
            [output.hidden_states[layer] for layer in statistics.sample_layers(depth)], 1
        )
        for row, end in enumerate(inputs["attention_mask"].sum(1).tolist()):
            first = len(tokenizer(prompts[row])["input_ids"])
            states, logits = (
                hidden[row, :, :end].float(),
                output.logits[row, first - 1 : end].float(),
            )
            trajectory = statistics.layer_values(states[:, -1], states.mean(1))
            values = [
                trajectory,
                statistics.global_values(trajectory[None], depth, logits[-1:]),
                statistics.prediction_values(logits[:-1], inputs["input_ids"][row, first:end]),
                torch.stack(
                    [
                        output.hidden_states[layer][row, first:end]
                        for layer in reader.standard_layers
                    ],
                    1,
                ).float(),
            ]
            results.append([value.cpu() for value in values])
    return results


class EagerNetwork(nn.Module):
    """The paper's network from torch's stock layers."""

    def __init__(self, width=384):
        super().__init__()

        def block(inputs, outputs):
            return nn.Sequential(
                nn.Linear(inputs, outputs), nn.LayerNorm(outputs), nn.GELU(), nn.Dropout(0.25)
            )

        half, fused = width // 2, width * 3 // 2
        self.project, self.norm = block(12, width)[:3], nn.LayerNorm(width)
        self.scales, self.scale_gate = (
            nn.ModuleList(nn.Linear(width, width) for _ in range(4)),
            nn.Linear(width, 4),
        )
        self.importance, self.positions = (
            nn.Parameter(torch.zeros(32)),
            nn.Parameter(torch.zeros(32, width)),
        )
        layer = nn.TransformerEncoderLayer(
            width, 8, 4 * width, 0.25, "gelu", batch_first=True, norm_first=True
        )
        self.encoder = nn.TransformerEncoder(layer, 6, enable_nested_tensor=False)
        self.score = nn.Sequential(nn.Linear(width, half), nn.Tanh(), nn.Linear(half, 1))
        self.global_values, self.gate = (
            nn.Sequential(block(30, width), block(width, half)),
            nn.Linear(fused, fused),
        )
        self.classify = nn.Sequential(block(fused, width), block(width, half), nn.Linear(half, 1))
        self.contrast = nn.Sequential(nn.Linear(fused, width), nn.GELU(), nn.Linear(width, 128))

    def forward(self, trajectory, global_values):
        h = self.project(trajectory)
        pooled = (
            nn.functional.avg_pool1d(h.mT, c).repeat_interleave(c, 2).mT for c in (1, 2, 4, 8)
        )
        scaled = torch.stack(
            [project(each) for project, each in zip(self.scales, pooled, strict=True)], -1
        )
        h = self.norm(h + (scaled * self.scale_gate(h).softmax(-1)[:, :, None]).sum(-1))
        h = self.encoder(h * self.importance.softmax(0)[:, None] + self.positions)
        joint = torch.cat(
            [(self.score(h).softmax(1) * h).sum(1), self.global_values(global_values)], -1
        )
        fused = joint * self.gate(joint).sigmoid()
        return self.classify(fused)[:, 0], nn.functional.normalize(self.contrast(fused), dim=-1)
