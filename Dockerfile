FROM python:3.14-slim

WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY labeler labeler
COPY backends backends
COPY migrations migrations
COPY templates templates
RUN pip install --no-cache-dir --constraint constraints.txt '.[postgres]' \
    && useradd --create-home labeler \
    && install -d -o labeler -m 700 /data

USER labeler
WORKDIR /data
ENV LABELER_PROJECT=/data/project HF_HOME=/data/huggingface LABELER_LOG_FORMAT=json
VOLUME /data
EXPOSE 9090
HEALTHCHECK --start-period=5m \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:9090/health', timeout=3)"]
ENTRYPOINT ["labeler"]
CMD ["serve"]
