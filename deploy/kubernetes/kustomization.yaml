# Copy this file, and set your image and settings in it. See docs/how-to/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

namespace: trimtab

resources:
  - base
  - monitoring # needs the Prometheus Operator
  - scaling # needs KEDA

images:
  - {name: trimtab, newName: trimtab, newTag: 0.2.0}

configMapGenerator:
  - name: trimtab
    literals:
      - TRIMTAB_KAFKA=kafka:9093
      - TRIMTAB_KAFKA_TLS=true
      - TRIMTAB_REPLICATION=3
      - TRIMTAB_CONSOLE=https://trimtab.example.com
