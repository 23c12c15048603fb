# The controller, for compose.yaml. Its context is the checkout.
ARG BASE=python:3.12-slim
FROM $BASE
COPY . /opt/trialyard
# A base from `trialyard images build --controller-base` has the dependencies already.
RUN test -d /site || pip install --no-cache-dir --target /site -c /opt/trialyard/constraints.txt /opt/trialyard
ENV PYTHONPATH=/opt/trialyard:/site
WORKDIR /work
ENTRYPOINT ["python3", "-m", "orchestrator"]
