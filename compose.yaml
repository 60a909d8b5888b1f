services:
  relay-ops:
    build:
      context: .
      args:
        BASE_IMAGE: ${BASE_IMAGE:-node:22-bookworm-slim}
    environment:
      RELAY_API_TOKEN: ${RELAY_API_TOKEN:?Set RELAY_API_TOKEN to a long random text}
      TZ: ${TZ:-UTC}
    ports:
      - 127.0.0.1:3000:3000
    volumes:
      - cell:/data
    init: true
    restart: unless-stopped
    # Time to finish a restore.
    stop_grace_period: 5m
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]

volumes:
  cell:
