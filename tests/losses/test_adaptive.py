"""ADA and LeCam."""

import pytest
import torch
from references import DRAWS, context_of

from ganzoo.losses.adaptive import ADA, LeCam


def test_ada_is_the_identity_until_the_discriminator_is_too_sure():
    ada, ctx, x = ADA(0.6, 0.5, 0.0), context_of(), torch.randn(6, 3, 16, 16, requires_grad=True)
    torch.testing.assert_close(ada.images(x, DRAWS), x, atol=1e-4, rtol=0)
    chances = []
    for progress, score in ((0.1, 1.0), (0.2, 1.0), (0.25, -1.0), (9.0, 1.0)):
        ada.set_progress(progress)
        ctx.real_logits = torch.full((6, 1), score)
        ada.discriminator(ctx)
        chances.append(ada.after_update()["ada/p"].item())
    assert chances == pytest.approx([0.2, 0.4, 0.3, 0.85])
    assert (ada.images(x, DRAWS) != x).flatten(1).any(1).all() and torch.autograd.grad(ada.images(x, DRAWS).sum(), x)[
        0
    ].any()
    grey = ada.images(torch.full((6, 3, 8, 8), 0.3), DRAWS)  # a change of hue or saturation leaves grey grey
    torch.testing.assert_close(grey, grey[:, :1].expand_as(grey))


def test_lecam_crosses_its_anchors():
    term, ctx = LeCam(0.3, 0.9, 0.1), context_of()
    ctx.real_logits, ctx.fake_logits = torch.full((6, 1), 2.0), torch.full((6, 1), -1.0)
    assert term.value(ctx) == 0
    term.after_update()
    term.set_progress(0.1)
    assert term.value(ctx).item() == pytest.approx(0.3 * ((2 + 0.1) ** 2 + (0.2 + 1) ** 2))
