import uuid

import pytest


@pytest.fixture
def mount(spark):
    """Mounts folders under a scheme that has no AbstractFileSystem, with `spark.conf.set` alone."""
    keys = []

    def mount(folder, links=()):
        host = uuid.uuid4().hex  # Hadoop keeps one file system for each host.
        table = {"linkFallback": folder, **dict(links)}
        settings = {
            "fs.lake.impl": "org.apache.hadoop.fs.viewfs.ViewFileSystemOverloadScheme",
            # Like HDFS and the object stores, this one does not rename over a file.
            "fs.pfile.impl": "org.apache.hadoop.hive.ql.io.ProxyLocalFileSystem",
            **{f"fs.viewfs.mounttable.{host}.{k}": f"pfile://{v}" for k, v in table.items()},
        }
        for key, value in settings.items():
            spark.conf.set(key, value)
        keys.extend(settings)
        return f"lake://{host}"

    yield mount
    for key in keys:
        spark.conf.unset(key)


@pytest.fixture(params=["local", pytest.param("remote", marks=pytest.mark.classic)])
def base(request, tmp_path):
    """`tmp_path` as a folder on the driver, and as a URI of Hadoop's."""
    return tmp_path if request.param == "local" else request.getfixturevalue("mount")(tmp_path)
