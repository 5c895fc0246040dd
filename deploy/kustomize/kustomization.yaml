apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - deployment.yaml
  - service.yaml
  - volume.yaml

labels:
  - includeSelectors: true
    pairs:
      app.kubernetes.io/name: evolver

# Its name follows its content, so that a changed setting restarts the pod.
configMapGenerator:
  - name: evolver-settings
    files:
      - pyproject.toml=settings.toml

# Where you pushed the image.
images:
  - name: evolver
    newName: registry.example.com/evolver
    newTag: 0.1.0
