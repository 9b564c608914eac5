# Each service has a profile, so that a box starts only those that are named. See README.md.
name: roomears

x-sandbox: &sandbox
  init: true # reaps the helper processes
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-service: &service
  <<: *sandbox
  network_mode: host # mDNS does not cross a bridge, and nodes connect to one another
  restart: unless-stopped
  stop_grace_period: 90s # the coordinator finishes the result and draws its picture
  logging: { driver: local } # the default driver's log grows without limit

x-coordinator-build: &coordinator-build
  context: ..
  dockerfile: deploy/Dockerfile
  args: { ROLES: coordinator }

services:
  coordinator:
    <<: *service
    profiles: [coordinator]
    build: *coordinator-build
    command: [roomears-service, /etc/roomears/coordinator.conf, coordinator, --out=/var/lib/roomears/results]
    environment: [ROOMEARS_CONSOLE_TOKEN] # the web console is served only if this is set
    volumes:
      - /etc/roomears:/etc/roomears:ro
      - results:/var/lib/roomears

  node:
    <<: *service
    profiles: [node]
    build:
      <<: *coordinator-build
      args: { ROLES: node }
    command: [roomears-service, /etc/roomears/node.conf, node]
    group_add: ["${AUDIO_GID:-29}"] # the host's audio group; 29 on Debian, Ubuntu and Raspberry Pi OS
    # Not `devices`, which copies the cards that exist at the start, and so misses a replug. 116 is ALSA.
    device_cgroup_rules: ["c 116:* rw"]
    volumes:
      - /etc/roomears:/etc/roomears:ro
      - /dev/snd:/dev/snd

  key:
    <<: *sandbox
    profiles: [key]
    build: *coordinator-build
    network_mode: none
    command: [roomears, key]
    volumes:
      - /etc/roomears:/etc/roomears

volumes:
  results:
