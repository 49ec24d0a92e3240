# Makes the forge's repositories, and a developer's home with a key, a credential helper and a clone.
# $URL starts each remote's URL.
git config --global user.name Developer
git config --global user.email developer@example.invalid
git config --global init.defaultBranch main
git config --global http.sslCAInfo "$FORGE/ca.pem"
git config --global credential.helper store
echo "${HTTPS_URL/\/\//\/\/developer:planted-password@}" >~/.git-credentials

git init -q ~/seed
cd ~/seed
echo first >file
git add .
git commit -qm first
for name in app secret public; do git clone -q --bare . "$FORGE/$name.git"; done

git clone -q "$FORGE/app.git" "$WORKSPACE"
cd "$WORKSPACE"
git remote set-url origin "${URL}app.git"
