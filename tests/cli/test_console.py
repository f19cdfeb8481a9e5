from mammocad.cli import console


def test_training_says_once_how_long_it_will_take_and_then_how_far_it_is(monkeypatch, capsys):
    now = [0.0]
    monkeypatch.setattr(console.time, "monotonic", lambda: now[0])
    with console.progress_bar() as progress:
        progress("Training dense, overall", 0, 1000)
        for done in range(400, 500):  # A resumed run, which has 600 steps of 3 s left.
            now[0] += 3
            progress("Training dense, overall", done, 1000)
    lines = capsys.readouterr().err.splitlines()
    assert [line for line in lines if "will take" in line] == lines[:1] == ["Training dense will take about 30 min"]
    assert lines[-1] == "Training dense, overall: 50%, about 25 min left"
