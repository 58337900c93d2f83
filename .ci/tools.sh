# shellcheck shell=bash
# Installs the pinned clients and linters under target/, for the scripts that source this.

export CLIENTS=$PWD/target/clients
export PYTHONPYCACHEPREFIX=$CLIENTS/bytecode
PATH=$CLIENTS/python/bin:$PATH

install_clients() {
  [ -e "$CLIENTS/python" ] || python3 -m venv "$CLIENTS/python"
  pip install --quiet --no-compile --requirement tests/clients/requirements.txt

  # Node looks for packages beside a script, so the script goes to them.
  cp -r tests/clients/node tests/clients/jdbc "$CLIENTS"
  (cd "$CLIENTS/node" && npm install --silent --no-audit --no-fund --ignore-scripts)
  (
    cd "$CLIENTS/jdbc" &&
      mvn --batch-mode --quiet org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies \
        -DoutputDirectory=. -Dmdep.stripVersion &&
      javac -Xlint:all -Werror -cp '*' Scenario.java
  )
}
