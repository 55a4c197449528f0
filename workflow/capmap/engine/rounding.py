"""Whether a model bears bf16. Pythia does not: its gradients in bf16 are rounding error and little else."""

from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from capmap.engine.rows import lay_out

if TYPE_CHECKING:
    from capmap.engine.language_model import LanguageModel

# docs/validation.md has the measurements that this lies between.
MOST_NOISE = 0.3
PASSAGE = (
    "The ferry leaves the harbour at seven, unless fog lies on the water. Most of its passengers work on the "
    "mainland, and they know each other well enough to keep the same seats. In 1998 the council proposed a bridge, "
    "which would have cut the journey from forty minutes to five. The islanders voted against it twice. Asked why, "
    'a teacher said: "The crossing is the only time of day when nobody needs anything from me." Since then the fare '
    "has doubled, and the boat has been replaced by one that runs on batteries."
)


@torch.enable_grad()
def rounding_noise(model: "LanguageModel") -> float:
    """The typical relative change in a token's gradient when every number is rounded anew. Needs no copy in fp32."""
    (item,) = model.encoder.documents([PASSAGE], 128)
    assert item is not None
    inputs: list[Tensor] = []

    def nudged(_: Any, __: Any, embedded: Tensor) -> Tensor:
        # Less than one step of bf16, which changes how all that follows is rounded and hardly what it means.
        noise = torch.randn(embedded.shape, generator=torch.Generator().manual_seed(len(inputs))) / 512
        inputs.append((embedded * (1 + noise.to(embedded.device))).to(embedded.dtype).requires_grad_())
        return inputs[-1].clone()  # some architectures scale it in place

    with model.model.get_input_embeddings().register_forward_hook(nudged):
        row = lay_out([item.inputs], [0])
        first, second = (torch.autograd.grad(model.losses(row, [item]), inputs[-1])[0].float() for _ in range(2))
    return ((first - second).norm(dim=-1) / first.norm(dim=-1).clamp(min=1e-30)).median().item()
