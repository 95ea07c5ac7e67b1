# From the repository's root: docker build -f ops/Dockerfile -t bookstore-notifications .
FROM node:22-alpine AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM node:22-alpine
# Inside a container, loopback would be out of everyone's reach.
ENV NODE_ENV=production HOST=0.0.0.0
WORKDIR /app
COPY --from=build /app/package.json ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
RUN ln -s /app/dist/cli/main.js /usr/local/bin/bookstore
# The image's "node" user, by number, so that Kubernetes can see that it is not root.
USER 1000:1000
EXPOSE 3000 3001 3002
ENTRYPOINT ["bookstore"]
CMD ["serve"]
