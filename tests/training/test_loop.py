import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from support.line_fit import line_fit
from support.networks import sample, with_truth
from support.servers import LOOPBACK, free_port
from support.studies import REPOSITORY, StudyFolder

from mammocad.core.errors import UserError
from mammocad.training.averaging import Validated
from mammocad.training.hardware.devices import best_device
from mammocad.training.input_cache import InputCache
from mammocad.training.loop import Loop
from mammocad.training.patches.extraction import InputImage
from mammocad.training.settings import ValidationSettings
from mammocad.training.validation import BestWeights, hold_out

RANKS = """
import sys
from pathlib import Path
from support.line_fit import line_fit
from mammocad.core.progress import silent
from mammocad.core.workspace import Workspace
from mammocad.experiments.ranks import share_out
from mammocad.training.loop import Loop
from mammocad.training.weights import save_tensors

def work(rank):
    with rank.in_groups(1):
        network, phase = line_fit("rmsprop", 0.05)
        Loop.begin(0, Workspace(Path()), silent).run(network, phase)
        save_tensors(network.state_dict(), Path(f"{rank.number}.safetensors"))

share_out(work)
"""


@pytest.mark.parametrize("method", ["adamw", "rmsprop"])
def test_the_loop_equals_an_ordinary_pytorch_one(method):
    loop, (network, phase), (plain, twin) = Loop(0, best_device()), line_fit(method, 0.05), line_fit(method, 0.05)
    loop.run(network, phase)
    optimiser = (
        torch.optim.AdamW(plain.parameters(), weight_decay=0)
        if method == "adamw"
        else torch.optim.RMSprop(plain.parameters(), alpha=0.9)
    )
    done = (np.arange(30) + 0.5) / 30
    cycle = np.where(done < 0.1, done / 0.1, (1 + np.cos(np.pi * (done - 0.1) / 0.9)) / 2)
    for step in range(30):
        optimiser.param_groups[0]["lr"] = 0.05 * (cycle[step] if method == "adamw" else 1)
        optimiser.zero_grad()
        twin.loss(
            {k: torch.tensor(v, device=loop.device) for k, v in twin.draw(loop.generator("line", step)).items()}
        ).backward()
        optimiser.step()
    torch.testing.assert_close(network.weight, plain.weight, atol=1e-3, rtol=1e-3)


def test_training_that_diverges_is_an_error():
    with pytest.raises(UserError, match="lower the learning rate"):
        Loop(0, best_device()).run(*line_fit("rmsprop", 1e30))


def test_more_loaders_change_nothing():
    (one, phase), (four, twin) = line_fit("adamw", 0.05), line_fit("adamw", 0.05)
    Loop(0, best_device()).run(one, phase)
    Loop(0, best_device(), threads=4).run(four, twin)
    assert torch.equal(one.weight, four.weight)


@pytest.mark.skipif(best_device().type != "cpu", reason="NCCL needs a GPU for each rank")
def test_two_ranks_take_the_steps_of_one_process_that_averages_their_batches(tmp_path):
    (tmp_path / "ranks.py").write_text(RANKS)
    ranks = f"--nproc-per-node 2 --master-addr {LOOPBACK} --master-port {free_port()} --no-python".split()
    path = f"{REPOSITORY / 'src'}:{REPOSITORY / 'tests'}"
    StudyFolder(tmp_path).run("torchrun", *ranks, sys.executable, "ranks.py", GLOO_SOCKET_IFNAME="lo", PYTHONPATH=path)
    loop, (plain, phase) = Loop(0, best_device()), line_fit("rmsprop", 0.05)
    optimiser = torch.optim.RMSprop(plain.parameters(), 0.05 * 2**0.5, alpha=0.9)
    for step in range(0, 30, 2):
        batches = [phase.draw(loop.generator("line", step + rank)) for rank in (0, 1)]
        optimiser.zero_grad()
        (sum(phase.loss({k: torch.tensor(v) for k, v in batch.items()}) for batch in batches) / 2).backward()
        optimiser.step()
    for rank in (0, 1):
        torch.testing.assert_close(load_file(tmp_path / f"{rank}.safetensors"), dict(plain.state_dict()))


def scripted(network, values):
    """A validation that gives these values in turn, and the weights that it saw."""
    values, seen = iter(values), []

    def measure(frozen=network):
        seen.append(frozen.weight.detach().clone())
        return {"auc": next(values)}

    return measure, seen


def test_the_checkpoint_with_the_best_validation_auc_is_kept():
    network, phase = line_fit("adamw", 0.05)
    measure, seen = scripted(network, [0, 1, 0.5])
    best = BestWeights(network, measure, Loop(0, best_device()))
    best.train(phase, checks=3)
    best.restore()
    assert torch.equal(network.weight, seen[1]) and not torch.equal(seen[1], seen[2])


def patients(folder, count, every=2):
    base = sample(folder, 0)
    return [with_truth(base, patient=f"p{n}", image=f"i{n}", malignant=n % every == 0) for n in range(count)]


@pytest.mark.parametrize(("validating", "checks", "kept"), [(400, 4, 1), (20, 5, 4)])
def test_training_stops_early_only_for_a_drop_that_chance_does_not_explain(tmp_path, validating, checks, kept):
    loop, (network, phase) = Loop(0, best_device()), line_fit("adamw", 0.05)
    measure, seen = scripted(network, [0.7, 0.8, 0.72, 0.71, 0.7])
    notes = Validated(loop, patients(tmp_path, validating), ValidationSettings(checks=5)).train(network, phase, measure)
    assert len(seen) == checks and torch.equal(network.weight, seen[kept])
    assert [point.step for point in loop.curves if point.name == "line_validation_auc"] == [6, 12, 18, 24, 30][:checks]
    assert ["step 12 of 30" in note for note in notes] == [True] * (kept == 1)


def test_a_handful_of_validation_patients_never_chooses_earlier_weights(tmp_path):
    loop, (network, phase) = Loop(0, best_device()), line_fit("adamw", 0.05)
    measure, seen = scripted(network, [1, 0])
    assert Validated(loop, patients(tmp_path, 18), ValidationSettings(checks=2)).train(network, phase, measure) == []
    assert torch.equal(network.weight, seen[1])


def test_the_kept_weights_are_the_moving_average_of_the_steps():
    (network, phase), (plain, twin), path = line_fit("rmsprop", 0.05), line_fit("rmsprop", 0.05), []
    Validated(Loop(0, best_device()), [], ValidationSettings(averaging=0.2)).train(network, phase, None)
    Loop(0, best_device()).run(plain, replace(twin, after_step=lambda: path.append(plain.weight.detach().clone())))
    average = path[0]
    for weight in path[1:]:
        average += (weight - average) / 6
    torch.testing.assert_close(network.weight, average)


def test_validation_takes_screenings_few_cancers_and_no_patient_whom_the_parent_saw(tmp_path):
    samples = patients(tmp_path, 2000, every=50)
    seen = {each.case.patient_key for each in samples[:1000]}
    training, validation = hold_out(samples, 0.1, 0, most=30, seen=seen)
    held = {each.case.patient_key for each in validation}
    assert (len(validation), sum(each.case.malignant for each in validation), len(training)) == (32, 2, 1968)
    assert held.isdisjoint(seen | {each.case.patient_key for each in training})


def test_an_input_image_is_made_once_for_all_fits_and_again_for_other_settings(tmp_path):
    samples, made = [sample(tmp_path, index) for index in range(3)], []

    def make(image):
        made.append(image)
        return InputImage(np.array(image.pixels[::2, ::2, None]), 0.5)

    InputCache(samples, make, "a", tmp_path).fill(workers=2)
    again = InputCache(samples[::-1], make, "a", tmp_path)(0)
    assert len(made) == 3 and again.pixel_mm == 0.5
    np.testing.assert_array_equal(again.pixels[..., 0], samples[2].load().pixels[::2, ::2])
    InputCache(samples, make, "b", tmp_path)(0)
    assert len(made) == 4
