"""FlashInfer 0.7.8's top-p renormalisation never ends on a row that holds an infinity."""

import faulthandler

import flashinfer
import torch

torch.set_default_device("cuda")
probs, top_p = torch.zeros(1, 36), torch.tensor([0.73])
probs[0, [17, 19, 20]] = torch.tensor([0.3266, 0.3366, 0.3368])
flashinfer.top_p_renorm_probs(probs, top_p).cpu()  # It is now compiled.

probs[0, 0] = torch.inf
faulthandler.dump_traceback_later(10, exit=True)  # This ends the script, with status 1.
flashinfer.top_p_renorm_probs(probs, top_p).cpu()
