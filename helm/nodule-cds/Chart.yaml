apiVersion: v2
name: nodule-cds
description: Lung-nodule decision support over CDS Hooks and FHIR. Not a cleared medical device.
type: application
version: 0.1.0
appVersion: "0.1.0"
# The pods' preStop hook is a sleep action, which is on by default from 1.30.
kubeVersion: ">=1.30.0-0"
