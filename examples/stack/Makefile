# A port is chosen once and kept in a file, so that a later make finds the same services.
# --supervise gives each run a new SMARTDELAY_DIR, and so new ports.
port = $(shell file="$${SMARTDELAY_DIR:-.}/$1.port"; [ -s "$$file" ] || smartdelay --free-port >"$$file"; cat "$$file")

export DB_PORT := $(call port,db)
export CACHE_PORT := $(call port,cache)
export API_PORT := $(call port,api)
export WEB_PORT := $(call port,web)
export DATABASE_URL = postgres://shop@127.0.0.1:$(DB_PORT)/postgres
export REDIS_URL = redis://127.0.0.1:$(CACHE_PORT)
export VITE_API_URL = http://127.0.0.1:$(API_PORT)
export WEB_URL = http://127.0.0.1:$(WEB_PORT)
export PATH := $(CURDIR)/node_modules/.bin:$(PATH)

.PHONY: test dev up db cache migrate api worker web
.SILENT:

test: up
	python3 -m unittest
dev: up
	smartdelay --logs
up: api worker web

db:
	smartdelay --name db --start './temporary-postgres $(DB_PORT)' --signal INT -k 1m --for $(DATABASE_URL) --detach
cache:
	smartdelay --name cache --start 'redis-server --bind 127.0.0.1 --port $(CACHE_PORT) --save ""' --for $(REDIS_URL) --detach
migrate: db
	psql $(DATABASE_URL) -q -v ON_ERROR_STOP=1 -f schema.sql
api: migrate cache
	smartdelay --name api --start 'python3 -u api.py' --for $(VITE_API_URL)/orders --detach
worker: migrate cache
	smartdelay --name worker --start 'python3 -u worker.py' --says 'waiting for orders' --detach
web:
	smartdelay --name web --start 'vite --host 127.0.0.1 --port $(WEB_PORT) --strictPort' --for $(WEB_URL) --detach
