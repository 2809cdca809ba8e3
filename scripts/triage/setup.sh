#!/bin/sh
# Run by capture.py inside its namespaces: makes what the healthy server offers, and starts the servers that are not HTTP.
set -eu
cd /home/server

key="-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
names="subjectAltName=IP:127.0.0.1,DNS:localhost"
# shellcheck disable=SC2086 # $key is several options.
{
    openssl req -x509 $key -keyout root.key -out root.pem -subj /CN=root -addext keyUsage=keyCertSign
    openssl req -x509 $key -keyout other.key -out other.pem -subj /CN=other -addext keyUsage=keyCertSign
    for pair in root:trusted other:untrusted; do
        openssl req -x509 $key -CA "${pair%:*}.pem" -CAkey "${pair%:*}.key" -keyout - -out - -subj /CN=localhost \
            -addext "$names" -addext basicConstraints=CA:FALSE >"${pair#*:}.pem"
    done
}

mkdir -p files/simple/demo files/noarch files/linux-64 files/apt files/charts
cd files
mkdir demo-1.0.dist-info
printf 'Metadata-Version: 2.1\nName: demo\nVersion: 1.0\n' >demo-1.0.dist-info/METADATA
printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >demo-1.0.dist-info/WHEEL
: >demo-1.0.dist-info/RECORD
python3 -m zipfile -c simple/demo/demo-1.0-py3-none-any.whl demo-1.0.dist-info
echo '{"name":"demo","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":{"name":"demo","version":"1.0.0",
    "dist":{"tarball":"http://127.0.0.1:8503/demo-1.0.0.tgz"}}}}' >demo
echo '{"packages":{}}' | tee noarch/repodata.json >linux-64/repodata.json
echo '{"dl":"http://127.0.0.1:8503"}' >config.json
mkdir -p de/mo
printf '{"name":"demo","vers":"1.0.0","deps":[],"features":{},"cksum":"%064d"}\n' 0 >de/mo/demo
printf 'Package: demo\nVersion: 1.0\nArchitecture: all\nFilename: demo.deb\nSize: 9\nSHA256: %064d\n' 0 >apt/Packages
printf 'apiVersion: v1\nentries:\n  demo:\n  - {name: demo, version: 1.0.0, urls: [demo.tgz]}\n' >charts/index.yaml
git init -q -b main ../source
git -C ../source commit -q --allow-empty -m first
git clone -q --bare ../source demo.git
git -C demo.git update-server-info
cd ..

if command -v rsync; then
    echo user:right >rsync.secrets
    chmod 600 rsync.secrets
    printf '%s\n' 'path = /home/server/files' 'gid = 0' '[open]' '[private]' 'auth users = user' \
        'secrets file = /home/server/rsync.secrets' '[busy]' 'max connections = -1' >rsync.conf
    rsync --daemon --config rsync.conf --address 127.0.0.1
fi
if command -v sshd; then
    mkdir /run/sshd
    ssh-keygen -q -N '' -t ed25519 -f host
    ssh-keygen -q -N '' -t ed25519 -f client
    "$(command -v sshd)" -f /dev/null -h "$PWD/host" -o ListenAddress=127.0.0.1 -o StrictModes=no \
        -o "AuthorizedKeysFile=$PWD/client.pub" -o 'Subsystem=sftp internal-sftp'
fi
if command -v initdb; then
    as_nobody="setpriv --reuid 65534 --regid 65534 --clear-groups"
    install -d -o 65534 postgres standby
    echo right >password
    $as_nobody initdb -D postgres -U app --pwfile password -A scram-sha-256
    # A standby that takes no connections says what a server does while it starts.
    $as_nobody cp -a postgres/. standby
    $as_nobody touch standby/standby.signal
    $as_nobody pg_ctl start -D postgres -l postgres/log -o '-k /tmp'
    $as_nobody pg_ctl start -D standby -l standby/log -o '-k /tmp -p 5433 -c hot_standby=off'
fi
