FROM python:3.15-slim

# LightGBM needs the system's OpenMP library.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -r /var/lib/apt/lists/*

# Further pip requirements, such as the packages of a portfolio's estimators.
ARG EXTRA_PACKAGES=""
COPY . /src
RUN pip install --no-cache-dir /src $EXTRA_PACKAGES && rm -r /src

RUN useradd --create-home --uid 1000 metaloom
# A new volume inherits this mode, so the scheduler can run as the owner of the datasets.
RUN install -d -m 1777 /work

USER metaloom
WORKDIR /work
ENTRYPOINT ["metaloom"]
