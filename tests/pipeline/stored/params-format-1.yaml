# The version of the study's layout. Leave it as it is.
format: 1
# The models to train, of cascade, curriculum and dense.
models: [cascade, curriculum, dense]
# Seeds training and searches. The split has a seed of its own.
seed: 0

# How a file becomes the picture that models see.
prepare:
  # Finest spacing kept. Coarser files keep their own, and each model resamples from here.
  pixel_mm: 0.14
  # curves: apply a DICOM file's first VOI LUT or sigmoid window, but no linear window. none: apply no VOI.
  voi: curves

# How patients are divided.
split:
  # Who is tested: everyone once, one share, the data sets' own test patients, or each set from the others.
  method: kfold
  # Folds of kfold. The cascade paper has 10.
  folds: 5
  # Share of patients that holdout sets aside for validation.
  validation_fraction: 0.05
  # Share of patients that holdout tests on.
  test_fraction: 0.08
  # Another seed deals the same patients anew.
  seed: 0

# How the cascade finds candidate masses. Each list has a value for each scale, finest first.
candidates:
  # Working size.
  pixel_mm: 0.28
  # CLAHE's clipping limit.
  clahe_clip: 1.0
  # CLAHE's tiles along each side.
  clahe_tiles: 4
  # Directions of the sifting lines.
  angles: 18
  # Sifting lines, one more than the scales: a scale keeps what is wider than one and narrower than the next.
  line_mm: [4.8, 8.7, 17.6, 34.4, 68.6]
  # Working pixels to a pixel of the scale's own grid; 1 is the paper's, and much slower.
  shrink: [2, 2, 4, 8]
  # Distance between SLIC's seeds.
  superpixel_mm: [6.3, 10.6, 19.0, 32.8]
  # SLIC's compactness, on a sifted image that runs from 0 to 1.
  compactness: [0.153, 0.153, 0.153, 0.122]
  # Gaussian σ before SLIC.
  smoothing_mm: [1.4, 1.4, 1.4, 5.6]
  # A superpixel is kept if its area times its mean sifted value (0 to 1) is above this.
  prune_mm2: [2.7, 5.5, 19.6, 78.4]
  # Width of the rim inside a candidate, and of the ring around it.
  ring_mm: [1.3, 1.7, 3.5, 6.9]
  # Distance between the pixel pairs of the co-occurrence matrix.
  texture_mm: 1.4

# The three stages of SVMs.
cascade:
  # The ensemble that sees every candidate.
  first:
    # Cost of a margin error, before the classes are balanced.
    c: 1.0
    # The kernel's gamma times the number of features, which are standardised.
    gamma: 0.5
  # The ensemble that sees the first one's survivors.
  second:
    # Cost of a margin error, before the classes are balanced.
    c: 1.0
    # The kernel's gamma times the number of features, which are standardised.
    gamma: 0.5
  # The single SVM that also sees Chan-Vese outlines, isocontours and margins.
  last:
    # Cost of a margin error, before the classes are balanced.
    c: 1.0
    # The kernel's gamma times the number of features, which are standardised.
    gamma: 0.25
  # What the stages learn from.
  training:
    # A candidate is a mass above this Dice with one.
    positive_dice: 0.5
    # In each SVM of the first two stages, which therefore have (negatives / positives) / this many SVMs.
    negatives_per_positive: 10
    # A training candidate goes on to the next stage above this probability.
    threshold: 0.02
    # Larger studies train on a sample of this many images, half of them with masses if there are enough.
    max_images: 4000
  # The mean probability above which a candidate passes a stage when an image is scored.
  thresholds:
    # Of the first stage.
    first: 0.03
    # Of the second stage.
    second: 0.02
  # How the last stage's candidates become findings.
  findings:
    # The second stage's share in a candidate's log odds; the rest is the last stage's.
    early_weight: 0.2
    # The heat map's share in a finding's score; the rest is its own candidate's probability.
    heat_weight: 0.5
    # A candidate is dropped if it shares more than this with a better finding, as a part of the smaller one.
    max_overlap: 0.3

# The table of positions that both networks cut their patches around.
patches:
  # Positions drawn inside each image's Otsu mask.
  per_image: 256
  # Positions drawn inside each lesion.
  per_lesion: 32

# The multi-scale curriculum CNN.
curriculum:
  # The schedule. auto is quick on phantoms and two-core on real data; paper is the published one.
  preset: auto
  # Multiplies the steps of every phase.
  effort: 1.0
  # Multiplies the preset's learning rates.
  learning_rate_factor: 1.0
  # Whether images are resized at random in training, and to several sizes at test.
  size_augmentation: true
  # Whether the patch stages run first. If not, the whole-image stage gets their budget.
  lesion_pretraining: true

# The dense detector.
dense:
  # The schedule. auto is quick on phantoms and two-core on real data.
  preset: auto
  # Multiplies the steps of every phase.
  effort: 1.0
  # A timm model with features at strides 8 and 16.
  backbone: resnet18.a1_in1k
  # imagenet, none, or a folder with the backbone's model.safetensors. auto is none if quick, else imagenet.
  weights: auto
  # The spacing at which the backbone looks for masses.
  pixel_mm: 0.45
  # The peak of the one-cycle schedule.
  learning_rate: 0.001
  # AdamW's.
  weight_decay: 0.05

# Hyperparameter searches. No trial sees a patient whose prediction is reported.
tune:
  # The cascade's search.
  cascade:
    # Trials that fit the SVMs, the first with the settings as they stand. 0 switches the search off.
    trials: 3
    # Folds within a search's own patients. A trial that lags after one of them is pruned.
    inner_folds: 2
    # What the search maximises.
    metric: tpr_mean
    # How far a trial must beat the first to replace it, since the best of many noisy trials flatters itself.
    min_gain: 0.03
    # Dotted keys of the cascade section, each with {low, high, log} or {choices}.
    space:
      second.c: {low: 0.3, high: 3.0, log: true}
      second.gamma: {low: 0.25, high: 1.0, log: true}
      last.c: {low: 0.3, high: 3.0, log: true}
      last.gamma: {low: 0.12, high: 0.5, log: true}
      thresholds.first: {low: 0.02, high: 0.08, log: true}
      thresholds.second: {low: 0.015, high: 0.05, log: true}
      findings.early_weight: {low: 0.0, high: 0.4, log: false}
      findings.heat_weight: {low: 0.2, high: 0.8, log: false}
      findings.max_overlap: {low: 0.1, high: 0.5, log: false}
    # Further trials that keep the best SVMs and move only the settings that need no new fit.
    quick_trials: 6
  # The curriculum network's search.
  curriculum:
    # Trials that train the model, the first with its settings as they stand. 0 switches the search off.
    trials: 0
    # Folds within a search's own patients. A trial that lags after one of them is pruned.
    inner_folds: 2
    # What the search maximises.
    metric: breast_auc
    # How far a trial must beat the first to replace it, since the best of many noisy trials flatters itself.
    min_gain: 0.03
    # Dotted keys of the curriculum section, each with {low, high, log} or {choices}.
    space:
      learning_rate_factor: {low: 0.3, high: 3.0, log: true}
  # The dense network's search.
  dense:
    # Trials that train the model, the first with its settings as they stand. 0 switches the search off.
    trials: 0
    # Folds within a search's own patients. A trial that lags after one of them is pruned.
    inner_folds: 2
    # What the search maximises.
    metric: breast_auc
    # How far a trial must beat the first to replace it, since the best of many noisy trials flatters itself.
    min_gain: 0.03
    # Dotted keys of the dense section, each with {low, high, log} or {choices}.
    space:
      learning_rate: {low: 0.0003, high: 0.003, log: true}
      weight_decay: {low: 0.005, high: 0.3, log: true}

# How results are counted.
evaluate:
  # A finding hits an outlined mass at this Dice or more.
  min_dice: 0.2
  # False positives per image, for each kind of finding, at the operating point.
  operating_fpi: 0.5
  # Also report mass_free_tpr_*, which counts false positives on mass-free images only.
  mass_free_fpi: false
  # Bootstrap resamples of patients behind each 95% interval.
  resamples: 2000
  # Seeds the bootstrap.
  seed: 0

# What a challenger must meet to become champion.
gate:
  # The metrics judged, each with the drop it may show on any data set.
  tolerances:
    tpr_mean: 0.03
    breast_auc: 0.03
  # Lowest values allowed, by data set, such as {inbreast: {breast_auc: 0.85}}.
  floors: {}
  # Other limits for one model, such as {dense: {tolerances: {tpr_mean: 0.1}}}.
  models: {}
  # Fewest patients to pair on when only part of the champion's data set can be compared.
  min_patients: 10
