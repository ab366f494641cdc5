apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - migration.yaml
  - executor.yaml
  - scorer.yaml
  - learner.yaml
  - promoter.yaml
  - console.yaml
  - gateway.yaml

patches:
  - path: confinement.yaml
    target: {kind: Deployment|Job}
  - path: probes.yaml
    target: {kind: Deployment}

labels:
  - pairs: {app.kubernetes.io/name: trimtab}
    includeSelectors: true
