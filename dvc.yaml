# Written by `mammocad init`, which replaces this file. Settings belong in params.yaml.
vars:
  # work/bin links to the installed command, for shells in which its environment is not activated.
  - mammocad: PATH="$PATH:work/bin" mammocad

stages:
  fingerprint:
    desc: Check params.yaml and hash the code that each stage runs.
    cmd: ${mammocad} stage fingerprint
    always_changed: true
    outs:
      - work/code: {cache: false, persist: true}

  split:
    desc: Divide the patients, and check that models can learn from them.
    cmd: ${mammocad} stage split
    deps: [work/code/split.txt, data]
    params: [models, split]
    outs: [work/split.json]

  prepare:
    desc: Turn each file into the picture that models see.
    cmd: ${mammocad} stage prepare
    deps: [work/code/prepare.txt, data]
    params: [prepare]
    outs:
      - work/prepared: {persist: true}

  candidates:
    desc: "Sift each image and describe its superpixels, for the cascade."
    cmd: ${mammocad} stage candidates
    deps: [work/code/candidates.txt, work/prepared]
    params: [models, candidates]
    outs:
      - work/candidates: {persist: true}
      - work/cache-keys/cascade.txt

  patches:
    desc: "List the positions that the networks learn from."
    cmd: ${mammocad} stage patches
    deps: [work/code/patches.txt, work/prepared]
    params: [models, patches]
    outs:
      - work/patches: {persist: true}
      - work/cache-keys/curriculum.txt
      - work/cache-keys/dense.txt

  variant:
    foreach: ${variants}
    do:
      desc: Let a variant use its family's cache.
      cmd: cp work/cache-keys/${item.family}.txt work/cache-keys/${key}.txt
      deps:
        - work/code/prepare.txt  # so that the first stage has checked the family's name
        - work/cache-keys/${item.family}.txt
      outs:
        - work/cache-keys/${key}.txt

  # A model's own settings reach these two stages through their fingerprints, as a variant has no section of its own.
  tune:
    foreach: ${models}
    do:
      desc: Search for settings inside each fold's own patients.
      cmd: ${mammocad} tune ${item}
      deps:
        - work/code/tune-${item}.txt
        - work/split.json
        - work/prepared
        - work/cache-keys/${item}.txt
      params: [seed, evaluate.min_dice]
      outs:
        - work/tuning/${item}.json

  train:
    foreach: ${models}
    do:
      desc: Cross-validate, and refit on all training patients.
      cmd: ${mammocad} train ${item}
      deps:
        - work/code/train-${item}.txt
        - work/split.json
        - work/prepared
        - work/cache-keys/${item}.txt
        - work/tuning/${item}.json
      params: [seed]
      outs:
        - models/${item}

  evaluate:
    desc: Measure and calibrate the out-of-fold predictions.
    cmd: ${mammocad} evaluate
    deps: [work/code/evaluate.txt, models]
    params: [models, evaluate]
    outs:
      - work/calibration
      - reports/predictions.csv
      - reports/findings.csv
      - reports/plots/roc
      - reports/plots/froc
      - reports/plots/learning
    metrics: [reports/metrics.json]

  report:
    desc: Write the page that compares the models.
    cmd: ${mammocad} stage report
    deps: [work/code/report.txt, data, models, work/prepared, reports/metrics.json]
    params: [models, evaluate]
    outs: [work/report, reports/figures/mammocad]

  register:
    desc: Log and register each model that MLflow does not hold yet, and name the versions in the report.
    cmd: ${mammocad} stage register
    always_changed: true
    deps: [models, work/calibration, reports/metrics.json, reports/figures/mammocad, work/report]
    outs: [reports/report.html]

plots:
  - reports/plots/froc: {x: fpi, y: tpr, x_label: false positives per image, y_label: share of masses found}
  - reports/plots/roc: {x: fpr, y: tpr, x_label: false positive rate, y_label: true positive rate}
  - reports/plots/learning: {x: step, y: value}
