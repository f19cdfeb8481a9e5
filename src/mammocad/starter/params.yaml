# The study that `mammocad build-starter` runs.
models: [dense]
split: {method: holdout, test_fraction: 0.2, validation_fraction: 0}
dense:
  preset: two-core
  start_from: none
  validation: {share: 0}
  teacher: {backbone: convnext_tiny.fb_in22k_ft_in1k, steps_factor: 0.4}
  mass:
    epochs: 64
    mining: {rounds: 3, first: 0.25, last: 0.75, images: 400}
format: 1
