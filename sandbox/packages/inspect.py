# Runs in the install's volume after uv, with no network, on the packages named in its arguments.
# "peek" prints the requires-python of the first, and "pins" every version in an environment.
# "finish" compiles the environment that it runs in, drops uv's leftovers, makes the rest durable,
# and describes the packages.
import compileall, glob, json, os, shutil, subprocess, sys, sysconfig
from importlib import metadata

stage, folder, *names = sys.argv[1:]
scripts = sysconfig.get_path("scripts")


def requires_python(distribution):
    return distribution.metadata.get("Requires-Python") or ""


def program(file):
    with open(file, "rb") as content:
        first = content.readline(256)
    return {"name": os.path.basename(file), "file": file, "script": first.startswith(b"#!") and b"python" in first}


def describe(name):
    distribution = metadata.distribution(name)
    files = (os.path.normpath(file.locate()) for file in distribution.files)
    own = sorted({file for file in files if os.path.dirname(file) == scripts})
    # Like uvx, take a dependency's script if it has the package's name.
    named = os.path.join(scripts, name)
    if len(own) != 1 and named not in own and os.path.isfile(named):
        own.append(named)
    return {"resolved": distribution.version, "programs": [program(file) for file in own]}


if stage == "peek":
    found = metadata.distributions(name=names[0], path=[folder + "/peek"])
    print(json.dumps("".join(map(requires_python, found))))
elif stage == "pins":
    found = metadata.distributions(path=glob.glob(folder + "/lib/python*/site-packages"))
    print(json.dumps("\n".join(sorted(f"{d.metadata['Name']}=={d.version}" for d in found))))
else:
    compileall.compile_dir(sysconfig.get_path("purelib"), quiet=2)
    shutil.rmtree(folder, ignore_errors=True)
    subprocess.run(["sync", "-f", "."], check=True)
    print(json.dumps({
        "runtime": requires_python(metadata.distribution(names[0])),
        "packages": [describe(name) for name in names],
    }))
