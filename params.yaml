# The models to train: families, and variants from below.
models: [cascade, curriculum, dense]
# Further models, such as {large: {family: dense, backbone: resnet50.a1_in1k}}. List them in models too.
variants: {}
# Seeds training and searches. The split has a seed of its own.
seed: 0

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

# The dense detector.
dense:
  # Gives the settings that are left out or null. auto is quick on phantoms, gpu with CUDA, and else two-core.
  preset: auto
  # The model to fine-tune: starter, anything that --model takes, or none. auto is starter wherever it suits.
  start_from: auto
  # Multiplies the steps of every phase.
  effort: 1.0
  # A timm model. auto is that of the model to fine-tune, or else the preset's.
  backbone: auto
  # imagenet, none, or a folder with the backbone's model.safetensors. auto is none if quick, else imagenet.
  weights: auto
  # The spacing at which the backbone looks for masses.
  pixel_mm: 0.45
  # The peak of the one-cycle schedule.
  learning_rate: 0.001

# The multi-scale curriculum CNN.
curriculum:
  # Gives the settings that are left out or null. auto is quick on phantoms and two-core on real data.
  preset: auto
  # Multiplies the steps of every phase.
  effort: 1.0
  # Multiplies every learning rate.
  learning_rate_factor: 1.0

# The three stages of SVMs.
cascade:
  # The single SVM that also sees Chan-Vese outlines, isocontours and margins.
  last:
    # Cost of a margin error, before the classes are balanced.
    c: 1.0
    # The kernel's gamma times the number of features, which are standardised.
    gamma: 0.25
  # What the stages learn from.
  training:
    # Larger studies train on a sample of this many images, half of them with masses if there are enough.
    max_images: 4000
  # The mean probability above which a candidate passes a stage when an image is scored.
  thresholds:
    # Of the first stage.
    first: 0.03
    # Of the second stage.
    second: 0.02

# Hyperparameter searches, by model. No trial sees a patient whose prediction is reported.
tune:
  dense:
    # Trials that train the model, the first with its settings as they stand. 0 switches the search off.
    trials: 0
    # What the search maximises.
    metric: breast_auc
  curriculum:
    trials: 0
    metric: breast_auc
  cascade:
    trials: 3
    metric: tpr_mean

# How results are counted.
evaluate:
  # A finding hits an outlined mass at this Dice or more.
  min_dice: 0.2
  # False positives per image, for each kind of finding, at the operating point.
  operating_fpi: 0.5
  # The share of negative breasts that stay under a model's cancer threshold.
  operating_specificity: 0.9
  # Also report mass_free_tpr_*, which counts false positives on mass-free images only.
  mass_free_fpi: false
  # Bootstrap resamples of patients behind each 95% interval.
  resamples: 2000
  # Seeds the bootstrap.
  seed: 0

# What a challenger must meet to become champion.
gate:
  # The metrics judged, each with the drop it may show. Unless listed, calcification_tpr_mean has tpr_mean's.
  tolerances:
    breast_auc: 0.03
    tpr_mean: 0.03
  # Lowest values allowed, by data set, such as {inbreast: {breast_auc: 0.85}}.
  floors: {}
  # Other limits for one model, such as {dense: {tolerances: {tpr_mean: 0.1}}}.
  models: {}
  # Fewest patients of a data set that a verdict may rest on.
  min_patients: 10

# How a file becomes the picture that models see.
prepare:
  # Finest spacing kept. Coarser files keep their own, and each model resamples from here.
  pixel_mm: 0.14
  # curves: apply a DICOM file's first VOI LUT or sigmoid window, but no linear window. none: apply no VOI.
  voi: curves

# How the cascade finds candidate masses. Each list has a value for each scale, finest first.
candidates:
  # Working size.
  pixel_mm: 0.28

# The table of positions that both networks cut their patches around.
patches:
  # Positions drawn inside each image's Otsu mask.
  per_image: 256

# The version of the study's layout. Leave it as it is.
format: 1
