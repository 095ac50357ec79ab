# docs/deployment.md says how to build it. Both stages need the same Python.
ARG BASE=python:3.11-slim

FROM $BASE AS build
# `cohort` is for sweeps. Add `research` or `imaging`, or leave only `postgres`.
ARG EXTRAS=postgres,cohort
COPY . /source
# The optional secret is a pip.conf that names your mirror. It reaches no layer.
RUN --mount=type=secret,id=pip,target=/etc/pip.conf \
    python -m venv --without-pip /opt/nodule-cds && \
    python -m pip --python /opt/nodule-cds/bin/python install --no-cache-dir \
        --constraint /source/constraints.txt "/source[$EXTRAS]"

FROM $BASE
LABEL org.opencontainers.image.title="Nodule CDS" \
      org.opencontainers.image.description="Lung-nodule decision support. Not a cleared medical device." \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /opt/nodule-cds /opt/nodule-cds
# The audit commands record the account's name. The folder's owner passes to a new named volume.
RUN echo 'nodule-cds:x:10001:10001::/tmp:/usr/sbin/nologin' >>/etc/passwd && \
    echo 'nodule-cds:x:10001:' >>/etc/group && \
    install -d -o 10001 -g 10001 /var/lib/nodule-cds
ENV PATH=/opt/nodule-cds/bin:$PATH HOME=/tmp PYTHONUNBUFFERED=1
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
# The default ledger lands here. Only this folder and /tmp are ever written.
WORKDIR /var/lib/nodule-cds
EXPOSE 8000
ENTRYPOINT ["nodule-cds"]
CMD ["serve", "--host=0.0.0.0", "--config=/etc/nodule-cds/config.toml"]
